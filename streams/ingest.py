"""One batch of sources, retractions or journal entries, from bytes to receipts."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from hippostream.broker.publisher import Publisher
from hippostream.broker.records import CORRELATION_HEADER, Outgoing, Record
from hippostream.memory.live import Memory
from hippostream.outages import outlast
from hippostream.schemas import Topics
from hippostream.streams.catch_up import CatchUp
from hippostream.streams.intake import JOURNAL_KIND, Accepted, Refused, journal_entry, read_all
from hippostream.streams.quota import Quota


@dataclass(frozen=True)
class Ingest:
    topics: Topics
    memory: Memory
    catch_up: CatchUp
    quota: Quota
    publisher: Publisher

    async def handle(self, records: Sequence[Record]) -> None:
        """When this returns, every record's result is durable, and its offset may be committed."""
        accepted, refused = await asyncio.to_thread(
            read_all, self.topics, self.memory.redactor, records
        )
        results = await outlast(lambda: self._apply(records, accepted))
        results += [result for each in refused for result in each.results(self.topics)]
        await outlast(lambda: self.publisher.publish(results))

    async def _apply(self, records: Sequence[Record], accepted: list[Accepted]) -> list[Outgoing]:
        stretches = await self.catch_up.before(records)
        accepted, excess = await self.quota.admit(accepted)
        if excess:
            exclusions = [each.exclusion for each in excess]
            await self.memory.apply(exclusions, {})
            await self.publisher.publish([journal_entry(self.topics, e) for e in exclusions])
        statuses = await self.memory.apply([each.change for each in accepted], stretches)
        self.catch_up.note_handled(stretches)

        results = [
            each.receipt(self.topics, status)
            for each, status in zip(accepted, statuses, strict=True)
            # Of the journal, only a restore or a command waits for an entry.
            if each.kind != JOURNAL_KIND or each.record.header(CORRELATION_HEADER)
        ]
        for each in excess:
            results += Refused(each.record, each.kind, self.quota.refusal).results(self.topics)
        return results
