"""One batch of sources, retractions or journal entries, from bytes to receipts."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from hippostream.broker.publisher import Publisher
from hippostream.broker.records import CORRELATION_HEADER, Outgoing, Record
from hippostream.memory.changes import Exclusion
from hippostream.memory.live import Memory
from hippostream.models.embedder import Unembeddable
from hippostream.outages import outlast
from hippostream.schemas import DEFAULT_TENANT, Refusal, Topics
from hippostream.streams.catch_up import CatchUp
from hippostream.streams.intake import (
    JOURNAL_KIND,
    Accepted,
    Refused,
    journal_entry,
    kind_of,
    read_all,
)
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

    async def refuse(self, record: Record, refusal: Refusal) -> None:
        """Without reading it, now or in a replay."""

        async def pass_over() -> None:
            stretches = await self.catch_up.before([record])
            await self._exclude([record])
            await self.memory.apply([], stretches)
            self.catch_up.note_handled(stretches)

        await outlast(pass_over)
        results = Refused(record, kind_of(self.topics, record), refusal).results(self.topics)
        await outlast(lambda: self.publisher.publish(results))

    async def _apply(self, records: Sequence[Record], accepted: list[Accepted]) -> list[Outgoing]:
        stretches = await self.catch_up.before(records)
        accepted, excess = await self.quota.admit(accepted)
        await self._exclude([each.record for each in excess])
        statuses = await self.memory.apply([each.change for each in accepted], stretches)
        self.catch_up.note_handled(stretches)

        results = []
        refused = [Refused(each.record, each.kind, self.quota.refusal) for each in excess]
        for each, status in zip(accepted, statuses, strict=True):
            if status == "rejected":
                refused.append(Refused(each.record, each.kind, Unembeddable()))
            # Of the journal, only a restore or a command waits for an entry.
            elif each.kind != JOURNAL_KIND or each.record.header(CORRELATION_HEADER):
                results.append(each.receipt(self.topics, status))
        return results + [result for each in refused for result in each.results(self.topics)]

    async def _exclude(self, records: list[Record]) -> None:
        if exclusions := [
            Exclusion(tenant=DEFAULT_TENANT, logged_at=0, record=record.place) for record in records
        ]:
            await self.memory.apply(exclusions, {})
            await self.publisher.publish([journal_entry(self.topics, each) for each in exclusions])
