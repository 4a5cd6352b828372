"""Chooses each source's shard: by its tenant's centroids if there are any, or else by a hash."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from hippostream.memory.model.centroids import Centroids
from hippostream.memory.model.changes import Source
from hippostream.memory.model.generation import Generation
from hippostream.memory.model.head import Head
from hippostream.memory.model.placement import Placement
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.model.vectors import weighted_sum
from hippostream.memory.store.heads import StoredHead
from hippostream.memory.store.store import Store
from hippostream.models.embedder import Embeddings, Unembeddable, Vector


class ShardChooser:
    """A chooser keeps the centroids that it has read, so make a new one for each batch."""

    def __init__(self, store: Store, embeddings: Embeddings) -> None:
        self._store = store
        self._embeddings = embeddings
        self._centroids: dict[str, Centroids | None] = {}

    async def foreseen(self, placements: Collection[Placement[Any]]) -> list[Placement[Any]]:
        """Gives each placement the shard that its head is about to choose."""
        problems = [
            p.source.problem for p in placements if await self._centroids_for(p.tenant, p.source)
        ]
        await vectors_of(problems, self._store.generation, self._embeddings)  # all at once
        return [replace(p, shard=await self._shard_for(p.tenant, p.source)) for p in placements]

    async def assigned(self, head: Head, held: StoredHead) -> Head:
        """A revision keeps the shard that was first chosen for it.

        Another worker's embedder may round otherwise, and a shard could not be told to give up
        the very revision that it has.
        """
        if head.settled or not (source := head.source):
            return head
        if head.revision == held.as_written.revision:
            return head.assigned(source, held.as_written.shards[-1].number)
        return head.assigned(source, await self._shard_for(held.identity[0], source, head.floor))

    async def _shard_for(self, tenant: str, source: Source, floor: int = 0) -> int:
        generation, centroids = self._store.generation, await self._centroids_for(tenant, source)
        if not centroids or floor > centroids.floor or not isinstance(source, StoredTrajectory):
            return source.shard(generation.shards)
        vectors = await vectors_of([source.problem], generation, self._embeddings)
        return centroids.shard_for(vectors[0]) if vectors else source.shard(generation.shards)

    async def _centroids_for(self, tenant: str, source: Source) -> Centroids | None:
        """Gives the centroids that decide this source's shard, if any do."""
        if not isinstance(source, StoredTrajectory):
            return None
        if tenant not in self._centroids:
            self._centroids[tenant] = await self._store.centroids(tenant).read()
        return self._centroids[tenant]


async def vectors_of(
    problems: Sequence[str], generation: Generation, embeddings: Embeddings
) -> list[Vector]:
    """Leaves out the problems on which the embedder fails, as they are rejected anyway."""
    parts = list(map(generation.recipe.problem, problems))
    try:
        embedded = await embeddings.of(text for its in parts for text in its)
    except Unembeddable:
        if not (middle := len(problems) // 2):
            return []
        halves = problems[:middle], problems[middle:]
        return [v for half in halves for v in await vectors_of(half, generation, embeddings)]
    return [weighted_sum(its, embedded) for its in parts]
