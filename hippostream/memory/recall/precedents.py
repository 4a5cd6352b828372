"""The precedents of the runs that pass a filter, however few of the tenant's runs those are."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from hippostream.memory.model.precedent import Postings, Precedent
from hippostream.memory.recall.scope import Scope
from hippostream.memory.store.precedents import PrecedentStore
from hippostream.models.embedder import Vector


@dataclass(frozen=True)
class ScopedPrecedents:
    """Where more runs pass than are searched exactly, counts are those of the whole tenant."""

    all: PrecedentStore
    scope: Scope

    async def postings(self, terms: Collection[str], count: int) -> dict[str, Postings]:
        newest = await self.scope.newest("trajectory")
        found = await self.all.postings_among(newest.positions, terms, count)
        if newest.are_all:
            return found
        others = await self.all.postings(terms, self.scope.widened(count))
        admitted = await self.scope.versions(i for each in others.values() for _, i in each.latest)
        for term, each in others.items():
            latest = {*found[term].latest, *(run for run in each.latest if run[1] in admitted)}
            found[term] = Postings(each.runs, sorted(latest, reverse=True)[:count])
        return found

    async def get(self, source_ids: Sequence[str]) -> dict[str, Precedent]:
        return await self.all.get(source_ids)

    async def nearest_tasks(self, vector: Vector, count: int) -> dict[str, float]:
        newest = await self.scope.newest("trajectory")
        found = dict(islice((await self.all.tasks_among(newest.ids, vector)).items(), count))
        return found if newest.are_all else found | await self.all.nearest_tasks(vector, count)

    async def commonest_failures(self, tools: Collection[str], limit: int) -> dict[str, int]:
        failures = await self.all.commonest_failures(tools, self.scope.widened(limit))
        met = await self.postings(failures, 1)
        return dict(
            islice(((term, met[term].runs) for term in failures if met[term].latest), limit)
        )
