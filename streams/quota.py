"""Which sources a tenant has room for."""

from dataclasses import dataclass
from functools import partial

from hippostream.memory.changes import Arrival
from hippostream.memory.heads import Identity
from hippostream.memory.live import Memory
from hippostream.memory.store import Store
from hippostream.schemas import Refusal
from hippostream.streams.intake import JOURNAL_KIND, Accepted


@dataclass(frozen=True)
class Quota:
    memory: Memory
    max_sources: int | None

    @property
    def refusal(self) -> Refusal:
        return Refusal(
            "quota_exceeded",
            "the tenant holds as many sources as HIPPOSTREAM_MAX_SOURCES allows",
            retryable=True,
        )

    async def admit(self, batch: list[Accepted]) -> tuple[list[Accepted], list[Accepted]]:
        """Those that may go in, and the excess. A record that was refused once stays refused."""
        arrivals = {
            each.record.place: each.change
            for each in batch
            if isinstance(each.change, Arrival) and each.kind != JOURNAL_KIND
        }
        excess = await self.memory.exclusions.among(list(arrivals))
        if self.max_sources:
            others = {place: each for place, each in arrivals.items() if place not in excess}
            excess |= await self.memory.read(partial(_beyond, self.max_sources, others)) or set()
        admitted = [each for each in batch if each.record.place not in excess]
        return admitted, [each for each in batch if each.record.place in excess]


async def _beyond(most: int, arrivals: dict[str, Arrival], store: Store) -> set[str]:
    tenants = {arrival.tenant for arrival in arrivals.values()}
    room = {tenant: most - await store.heads.live_count(tenant) for tenant in tenants}
    read = await store.heads.read([(each.tenant, each.source_id) for each in arrivals.values()])
    admitted: set[Identity] = set()
    excess = set()
    for (place, arrival), held in zip(arrivals.items(), read, strict=True):
        head = held.head
        if head.live or held.identity in admitted or not head.after(arrival).live:
            continue
        if room[arrival.tenant] > 0:
            room[arrival.tenant] -= 1
            admitted.add(held.identity)
        else:
            excess.add(place)
    return excess
