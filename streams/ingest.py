"""One batch of trajectory or document records, from bytes to receipts."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hippostream.broker.publisher import Publisher
from hippostream.broker.records import Outgoing, Record
from hippostream.broker.results import receipt, rejection
from hippostream.memory.arrival import Arrival, arrival_of
from hippostream.memory.indexer import Indexer
from hippostream.outages import outlast
from hippostream.schemas import Document, Refusal, Topics, Trajectory, decode


class _Accepted(NamedTuple):
    record: Record
    arrival: Arrival[Any]
    warnings: list[str]


@dataclass(frozen=True)
class Ingest:
    model: type[Trajectory | Document]
    topics: Topics
    indexer: Indexer
    publisher: Publisher

    async def handle(self, records: Sequence[Record]) -> None:
        """When this returns, every record's result is durable, and its offset may be committed."""
        accepted, results = await asyncio.to_thread(self._read, records)
        statuses = await outlast(lambda: self.indexer.index([each.arrival for each in accepted]))
        for (record, arrival, warnings), status in zip(accepted, statuses, strict=True):
            identity = self.model.kind, arrival.tenant, arrival.source.id
            results.append(receipt(self.topics, record, *identity, status, warnings=warnings))
        await outlast(lambda: self.publisher.publish(results))

    def _read(self, records: Sequence[Record]) -> tuple[list[_Accepted], list[Outgoing]]:
        accepted, rejections = [], []
        for record in records:
            try:
                event = decode(self.model, record.value)
            except Refusal as refusal:
                rejections += rejection(self.topics, record, self.model.kind, refusal.error)
            else:
                partition = f"{record.topic}:{record.partition}"
                arrival = arrival_of(event, record.timestamp_ms, partition, record.offset)
                warnings = event.warnings if isinstance(event, Document) else []
                accepted.append(_Accepted(record, arrival, warnings))
        return accepted, rejections
