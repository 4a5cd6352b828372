"""The life of one batch of sources, retractions or journal entries."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from hippostream.kafka.ledger import Ledger
from hippostream.kafka.publisher import Publisher
from hippostream.kafka.records import CORRELATION_HEADER, Outgoing, Record
from hippostream.memory import Memory
from hippostream.memory.model.changes import Exclusion
from hippostream.models.embedder import Unembeddable
from hippostream.outages import retry_outages
from hippostream.runtime.fairness.applied import Applied
from hippostream.runtime.parsing import (
    JOURNAL_KIND,
    AcceptedRecord,
    RefusedRecord,
    journal_entry,
    kind_of,
    parse_all,
)
from hippostream.runtime.quota import Quota
from hippostream.schemas import DEFAULT_TENANT, ReceiptStatus, Refusal, Topics


@dataclass(frozen=True)
class Intake:
    topics: Topics
    memory: Memory
    applied: Applied
    quota: Quota
    publisher: Publisher
    ledger: Ledger

    async def handle(self, records: Sequence[Record]) -> None:
        # 1. Parse each record into the change that it asks for, or refuse it.
        accepted, refused = await asyncio.to_thread(
            parse_all, self.topics, self.memory, records, are_new=True
        )

        async def write() -> list[Outgoing]:  # from its top again, if Redis goes away meanwhile
            # 2. If Redis has lost earlier records, fill it from the log.
            before = await self.applied.before(records)
            # 3. Turn away what the tenant has no room for.
            async with self.quota.admitting(accepted) as (admitted, excess):
                await self._exclude(excess + [each for each in refused if each.would_replay])
                # 4. Apply the changes, wait for Redis's disk, and note there how far it has come.
                statuses = await self.memory.apply([each.change for each in admitted], {})
            await self.applied.note(before, records, admitted)
            return self._results(admitted, statuses, excess + refused)

        results = await retry_outages(write)
        # 5. Publish the receipts and the dead letters.
        await retry_outages(self.publisher.publish, results)
        # 6. Only now may the offsets be committed. The ledger does that within a second.
        self.ledger.close(*records)

    async def refuse(self, record: Record, refusal: Refusal) -> None:
        """Refuses a record without parsing it, and excludes it from every replay."""
        refused = RefusedRecord(record, kind_of(self.topics, record), refusal)

        async def pass_over() -> None:
            before = await self.applied.before([record])
            await self._exclude([refused])
            await self.applied.note(before, [record], [])

        await retry_outages(pass_over)
        await retry_outages(self.publisher.publish, refused.results(self.topics, self.memory))
        self.ledger.close(record)

    async def _exclude(self, refused: list[RefusedRecord]) -> None:
        if exclusions := [
            Exclusion(tenant=DEFAULT_TENANT, logged_at=0, record=each.record.reference)
            for each in refused
        ]:
            await self.memory.apply(exclusions, {})
            await self.publisher.publish([journal_entry(self.topics, each) for each in exclusions])

    def _results(
        self,
        admitted: list[AcceptedRecord],
        statuses: list[ReceiptStatus],
        refused: list[RefusedRecord],
    ) -> list[Outgoing]:
        results = []
        for each, status in zip(admitted, statuses, strict=True):
            if status == "rejected":
                results += RefusedRecord(each.record, each.kind, Unembeddable()).results(
                    self.topics, self.memory
                )
            # Of the journal, only a restore or a command waits for an entry.
            elif each.kind != JOURNAL_KIND or each.record.header(CORRELATION_HEADER):
                results.append(each.receipt(self.topics, status))
        return results + [
            result for each in refused for result in each.results(self.topics, self.memory)
        ]
