"""One batch of trajectory records, from bytes to receipts."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from hippostream.broker.publisher import Publisher
from hippostream.broker.records import Outgoing, Record
from hippostream.broker.results import receipt, rejection
from hippostream.memory.indexer import Arrival, Indexer
from hippostream.outages import outlast
from hippostream.schemas import Refusal, Topics, Trajectory, decode


@dataclass(frozen=True)
class Ingest:
    topics: Topics
    indexer: Indexer
    publisher: Publisher

    async def handle(self, records: Sequence[Record]) -> None:
        """When this returns, every record's result is durable, and its offset may be committed."""
        accepted, results = await asyncio.to_thread(self._read, records)
        arrivals = [arrival for _, arrival in accepted]
        statuses = await outlast(lambda: self.indexer.index(arrivals))
        results += [
            receipt(self.topics, record, Trajectory.kind, arrival.tenant, arrival.source.id, status)
            for (record, arrival), status in zip(accepted, statuses, strict=True)
        ]
        await outlast(lambda: self.publisher.publish(results))

    def _read(
        self, records: Sequence[Record]
    ) -> tuple[list[tuple[Record, Arrival]], list[Outgoing]]:
        accepted, rejections = [], []
        for record in records:
            try:
                trajectory = decode(Trajectory, record.value)
            except Refusal as refusal:
                rejections += rejection(self.topics, record, Trajectory.kind, refusal.error)
            else:
                partition = f"{record.topic}:{record.partition}"
                arrival = Arrival.of(trajectory, record.timestamp_ms, partition, record.offset)
                accepted.append((record, arrival))
        return accepted, rejections
