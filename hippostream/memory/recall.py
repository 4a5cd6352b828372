"""Finds experience for a text or for a new problem."""

from dataclasses import dataclass, replace

from hippostream.memory.source import normalise
from hippostream.memory.store import Match, Store
from hippostream.memory.vectors import problem_cosine, problem_query, step_vector
from hippostream.models.embedder import Embedder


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
        matches = await self.store.search(tenant, query, limit, ".first and .correct")
        return [replace(match, similarity=problem_cosine(match.similarity)) for match in matches]
