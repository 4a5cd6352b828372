"""Finds experience for a text or for a new problem."""

import random
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hippostream.memory.source import normalise
from hippostream.memory.store import Match, Store
from hippostream.memory.vectors import problem_cosine, problem_query, step_vector
from hippostream.models.embedder import Embedder

_EXAMPLES = ".first and .correct"


@dataclass(frozen=True)
class Recall:
    store: Store
    embedder: Embedder

    async def steps(
        self, tenant: str, text: str, limit: int, *, correct_only: bool = False
    ) -> list[Match]:
        """The steps nearest to a text, which may be a problem, a step or some of both."""
        [vector] = await self.embedder.embed([normalise(text)])
        where = ".correct" if correct_only else ""
        return await self._best(tenant, step_vector(vector, vector), limit, where)

    async def examples(self, tenant: str, problem: str, limit: int) -> list[Match]:
        """The first steps of the correct trajectories whose problems are nearest to this one."""
        [vector] = await self.embedder.embed([normalise(problem)])

        async def nearest(count: int) -> list[Match]:
            matches = await self.store.search(tenant, problem_query(vector), count, _EXAMPLES)
            return [replace(each, similarity=problem_cosine(each.similarity)) for each in matches]

        return await self.store.verdicts.ranked(tenant, limit, nearest)

    async def similar_steps(self, tenant: str, problem: str, draft: str, limit: int) -> list[Match]:
        """Correct steps that are like the draft, and were taken in a problem like this one."""
        vectors = await self.embedder.embed([normalise(problem), normalise(draft)])
        return await self._best(tenant, step_vector(*vectors), limit, ".correct")

    async def arbitrary_example(self, tenant: str, seed: int) -> Match | None:
        """A correct trajectory that is chosen with no regard to any problem, as a control."""
        direction = np.random.default_rng(seed).normal(size=len(self.store.generation.probe))
        query = problem_query(direction.astype(np.float32))
        nearest = await self._best(tenant, query, 32, _EXAMPLES)
        return (
            replace(random.Random(seed).choice(nearest), similarity=0, bonus=0) if nearest else None
        )

    async def _best(self, tenant: str, query: bytes, limit: int, where: str) -> list[Match]:
        nearest = partial(self.store.search, tenant, query, where=where)
        return await self.store.verdicts.ranked(tenant, limit, nearest)
