"""Notes when runs began, so that one which was under way at a forgetting can be kept out later.

A note holds only a time or a hash, under a hash, so it can stay when its person is forgotten.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hippostream.database import Database
from hippostream.database.connections import command
from hippostream.database.keys import SideKeys
from hippostream.schemas.fields import digest

_LIFETIME_S = 30 * 24 * 3600


@dataclass(frozen=True)
class Beginnings:
    """A name is a run's id, or anything else by which the run can be known again."""

    database: Database
    namespace: str

    async def get(self, tenant: str, names: Sequence[str]) -> list[int | None]:
        reads = [command(self._key(tenant, name), "GET", when_full=True) for name in names]
        return [int(time) if time else None for time in await self.database.run(reads)]

    async def note(self, tenant: str, name: str, time: int, ttl_s: int = _LIFETIME_S) -> int:
        """Returns the time that holds, which is the one that was noted first."""
        noting = command(self._key(tenant, name), "SET", time, "NX", "GET", "EX", ttl_s)
        [noted] = await self.database.run([noting])
        return int(noted or time)

    async def of_run(self, tenant: str, run_id: str, replies: Iterable[str], latest: int) -> int:
        """A run whose id is new is as old as the oldest run whose replies it carries on."""
        if begun_at := (await self.get(tenant, [run_id]))[0]:
            return begun_at
        times = await self.get(tenant, list(replies))
        return await self.note(tenant, run_id, min(filter(None, [*times, latest])))

    async def is_first_part(self, tenant: str, run_id: str, part: str) -> bool:
        """Whether this conversation was the first to ask under the run's id."""
        return await self._is_first(tenant, digest(run_id, "first part"), part)

    async def is_first_to_go_on(self, tenant: str, run_id: str, part: str, reply: str) -> bool:
        """Whether no conversation has gone on from another reply to the part's first request."""
        return await self._is_first(tenant, digest(run_id, part, "first reply"), reply)

    async def drop_all(self, tenant: str) -> None:
        await self.database.delete_matching(SideKeys(self.namespace, tenant).beginning())

    async def _is_first(self, tenant: str, name: str, value: str) -> bool:
        noting = command(self._key(tenant, name), "SET", value, "NX", "GET", "EX", _LIFETIME_S)
        [first] = await self.database.run([noting])
        return not first or first == value

    def _key(self, tenant: str, name: str) -> str:
        return SideKeys(self.namespace, tenant).beginning(digest(name))
