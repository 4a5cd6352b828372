"""Which sources a tenant has room for."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from hippostream.memory import Memory
from hippostream.memory.model.changes import Arrival
from hippostream.memory.store.heads import Identity
from hippostream.memory.store.store import Store
from hippostream.runtime.parsing import JOURNAL_KIND, AcceptedRecord, RefusedRecord
from hippostream.schemas import Refusal

_FULL = "the tenant holds as many sources as HIPPOSTREAM_MAX_SOURCES allows"


@dataclass(frozen=True)
class Quota:
    memory: Memory
    max_sources: int | None
    _in_hand: dict[object, dict[str, Arrival]] = field(default_factory=dict)
    """The arrivals of each batch that is being applied. They have first claim to the room."""

    @asynccontextmanager
    async def admitting(
        self, batch: list[AcceptedRecord]
    ) -> AsyncIterator[tuple[list[AcceptedRecord], list[RefusedRecord]]]:
        """Yields the events that there is room for, and the rest. A refusal is never undone."""
        arrivals = {
            each.record.reference: each.change
            for each in batch
            if isinstance(each.change, Arrival) and each.kind != JOURNAL_KIND
        }
        excess = await self.memory.bookkeeping.exclusions.members_among(list(arrivals))
        claims = {
            reference: each for reference, each in arrivals.items() if reference not in excess
        }
        earlier = list(self._in_hand.values())
        self._in_hand[this := object()] = claims
        try:
            if self.max_sources:
                tenants = {each.tenant for each in claims.values()}
                rivals = {p: a for each in earlier for p, a in each.items() if a.tenant in tenants}
                beyond = await self.memory.read(_beyond, self.max_sources, rivals | claims)
                excess |= beyond or set()
            yield _parted(batch, excess)
        finally:
            del self._in_hand[this]


def _parted(
    batch: list[AcceptedRecord], excess: set[str]
) -> tuple[list[AcceptedRecord], list[RefusedRecord]]:
    admitted = [each for each in batch if each.record.reference not in excess]
    refusal = Refusal("quota_exceeded", _FULL, retryable=True)
    return admitted, [
        RefusedRecord(e.record, e.kind, refusal) for e in batch if e.record.reference in excess
    ]


async def _beyond(store: Store, most: int, arrivals: dict[str, Arrival]) -> set[str]:
    tenants = {arrival.tenant for arrival in arrivals.values()}
    room = {tenant: most - await store.heads.live_count(tenant) for tenant in tenants}
    read = await store.heads.read([(each.tenant, each.source_id) for each in arrivals.values()])
    admitted: set[Identity] = set()
    excess = set()
    for (reference, arrival), held in zip(arrivals.items(), read, strict=True):
        head = held.head
        if head.live or held.identity in admitted or not head.after(arrival).live:
            continue
        if room[arrival.tenant] > 0:
            room[arrival.tenant] -= 1
            admitted.add(held.identity)
        else:
            excess.add(reference)
    return excess
