"""Which trajectories were learned from which sources, and which sources are whose data."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial

import orjson

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import Keys
from hippostream.memory.model.changes import END_OF_TIME, Arrival, Descent, Piece, Verdict
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.schemas.inputs import pseudonym_of

_BY_PARENT = "parent", "child", "dated_at", "logged_at", "until", "dated"
_BY_CHILD = "child", "parent", *_BY_PARENT[2:]


@dataclass(frozen=True)
class LineageStore:
    """Each link is kept twice, to be found from either end."""

    database: Database
    keys: Keys

    async def add(self, descents: Sequence[Descent]) -> None:
        calls = [call for each in descents for call in self._calls("ZADD", each, 0)]
        await self.database.run(calls, durably=True)

    async def remove(self, descents: Sequence[Descent]) -> None:
        calls = [call for each in descents for call in self._calls("ZREM", each)]
        await self.database.run([call._replace(when_full=True) for call in calls], durably=True)

    async def children(self, tenant: str, parent: str) -> list[Descent]:
        members = await self._beginning_with(self.keys.lineage(tenant), parent)
        return [_descent(tenant, member, _BY_PARENT) for member in members]

    async def parents(self, tenant: str, child: str) -> list[Descent]:
        members = await self._beginning_with(self.keys.ancestry(tenant), child)
        return [_descent(tenant, member, _BY_CHILD) for member in members]

    async def pages(self, tenant: str) -> AsyncIterator[list[Descent]]:
        async for page in self.database.scan("zscan", self.keys.lineage(tenant)):
            yield [_descent(tenant, member, _BY_PARENT) for member, _ in page]

    async def _beginning_with(self, key: str, name: str) -> list[str]:
        prefix = orjson.dumps([name])[:-1]
        bounds = b"[" + prefix + b",", b"(" + prefix + b"-"
        return list(await self.database.read("ZRANGEBYLEX", key, *bounds))

    def _calls(self, name: str, descent: Descent, *score: int) -> list[RedisCall]:
        tenant, length = descent.tenant, 4 if descent.until == END_OF_TIME else None
        orders = (self.keys.ancestry(tenant), _BY_CHILD), (self.keys.lineage(tenant), _BY_PARENT)
        return [
            command(key, name, *score, orjson.dumps([getattr(descent, n) for n in names[:length]]))
            for key, names in orders
        ]


def descents_of(change: Arrival | Piece | Verdict) -> list[Descent]:
    tenant, logged_at = change.tenant, change.logged_at
    descent = partial(Descent, tenant=tenant, logged_at=logged_at)
    if isinstance(change, Verdict):  # a wrong one leaves its learned trajectory's id in a head
        if not change.owner or not change.lesson:
            return []
        return [descent(parent=change.owner, child=change.lesson, dated_at=logged_at)]
    if isinstance(change, Piece):  # all the pieces of a line make the same link
        owner = change.data_subject and pseudonym_of(tenant, change.data_subject)
        begun_at = logged_at if change.begun_at is None else min(change.begun_at, logged_at)
        link = partial(descent, child=change.source_id, dated_at=begun_at, until=change.opened_at)
        return [link(parent=owner)] if owner else []
    source = change.source
    origin = source.learned_from if isinstance(source, StoredTrajectory) else None
    parents = origin.sources.items() if origin else ()
    found = [descent(parent=parent, child=source.id, dated_at=at) for parent, at in parents]
    if source.data_subject:
        owned = partial(descent, parent=pseudonym_of(tenant, source.data_subject), child=source.id)
        begun_at = logged_at if change.begun_at is None else min(change.begun_at, logged_at)
        found.append(owned(dated_at=begun_at, until=change.time, dated=change.dated))
    return found


def _descent(tenant: str, member: str, names: Sequence[str]) -> Descent:
    return Descent(tenant=tenant, **dict(zip(names, orjson.loads(member), strict=False)))
