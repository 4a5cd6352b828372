"""Finds experience for a text or for a new problem."""

import random
from dataclasses import dataclass, replace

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
        return await self.store.search(tenant, step_vector(vector, vector), limit, where)

    async def examples(self, tenant: str, problem: str, limit: int) -> list[Match]:
        """The first steps of the correct trajectories whose problems are nearest to this one."""
        [vector] = await self.embedder.embed([normalise(problem)])
        query = problem_query(vector)
        matches = await self.store.search(tenant, query, limit, _EXAMPLES)
        return [replace(match, similarity=problem_cosine(match.similarity)) for match in matches]

    async def similar_steps(self, tenant: str, problem: str, draft: str, limit: int) -> list[Match]:
        """Correct steps that are like the draft, and were taken in a problem like this one."""
        vectors = await self.embedder.embed([normalise(problem), normalise(draft)])
        return await self.store.search(tenant, step_vector(*vectors), limit, ".correct")

    async def arbitrary_example(self, tenant: str, seed: int) -> Match | None:
        """A correct trajectory that is chosen with no regard to any problem, as a control."""
        direction = np.random.default_rng(seed).normal(size=len(self.store.generation.probe))
        query = problem_query(direction.astype(np.float32))
        nearest = await self.store.search(tenant, query, 32, _EXAMPLES)
        return replace(random.Random(seed).choice(nearest), similarity=0) if nearest else None
