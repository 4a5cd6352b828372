"""Which sources and rules a tenant has room for."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from hippostream.memory import Memory
from hippostream.memory.model.changes import Arrival, Piece, Revision
from hippostream.memory.store.heads import Identity
from hippostream.memory.store.store import Store
from hippostream.runtime.parsing import JOURNAL_KIND, AcceptedRecord, RefusedRecord
from hippostream.schemas import Refusal
from hippostream.schemas.lessons import is_learned
from hippostream.schemas.limits import MAX_RULES

_FULL = "the tenant holds as many sources as HIPPOSTREAM_MAX_SOURCES allows"
_NO_MORE_RULES = f"a tenant may have {MAX_RULES:,} rules; reuse the id of one that you do not need"


@dataclass(frozen=True)
class Quota:
    memory: Memory
    max_sources: int | None
    _in_hand: dict[object, dict[str, Arrival | Piece]] = field(default_factory=dict)
    """The arrivals of each batch that is being applied. They have first claim to the room."""

    @asynccontextmanager
    async def admitting(
        self, batch: list[AcceptedRecord]
    ) -> AsyncIterator[tuple[list[AcceptedRecord], list[RefusedRecord]]]:
        """Yields the events that there is room for, and the rest. A refusal is never undone."""
        arrivals = {
            each.record.reference: each.change
            for each in batch
            if isinstance(each.change, Arrival | Piece) and each.kind != JOURNAL_KIND
        }
        rules = {
            each.record.reference: each.change
            for each in batch
            if isinstance(each.change, Revision) and each.kind != JOURNAL_KIND
        }
        excess = await self.memory.bookkeeping.exclusions.members_among([*arrivals, *rules])
        if rules:
            excess |= await self.memory.read(_rules_beyond, rules) or set()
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
    return admitted, [_refused(each) for each in batch if each.record.reference in excess]


def _refused(accepted: AcceptedRecord) -> RefusedRecord:
    is_a_source = isinstance(accepted.change, Arrival | Piece)
    cause = _FULL if is_a_source else _NO_MORE_RULES
    refusal = Refusal("quota_exceeded", cause, retryable=is_a_source)
    return RefusedRecord(accepted.record, accepted.kind, refusal)


async def _rules_beyond(store: Store, revisions: dict[str, Revision]) -> set[str]:
    rules = {
        tenant: {id_ for id_ in await store.written(tenant) if not is_learned(id_)}
        for tenant in {each.tenant for each in revisions.values()}
    }
    excess = set()
    for reference, each in revisions.items():
        if is_learned(each.lesson_id) or each.lesson_id in rules[each.tenant]:
            continue
        if len(rules[each.tenant]) < MAX_RULES:
            rules[each.tenant].add(each.lesson_id)
        else:
            excess.add(reference)
    return excess


async def _beyond(store: Store, most: int, arrivals: dict[str, Arrival | Piece]) -> set[str]:
    """A growing run has its place from its first piece on, though it is stored later."""
    tenants = {arrival.tenant for arrival in arrivals.values()}
    room = {tenant: most - await store.heads.live_count(tenant) for tenant in tenants}
    admitted: set[Identity] = set()
    for tenant in tenants:
        unstored = await store.run_pieces.unstored(tenant)
        admitted |= {(tenant, source_id) for source_id in unstored}
        room[tenant] -= len(unstored)
    read = await store.heads.read([(each.tenant, each.source_id) for each in arrivals.values()])
    excess = set()
    for (reference, arrival), held in zip(arrivals.items(), read, strict=True):
        head = held.head
        would_live = not head.retracted if isinstance(arrival, Piece) else head.after(arrival).live
        if head.live or held.identity in admitted or not would_live:
            continue
        if room[arrival.tenant] > 0:
            room[arrival.tenant] -= 1
            admitted.add(held.identity)
        else:
            excess.add(reference)
    return excess
