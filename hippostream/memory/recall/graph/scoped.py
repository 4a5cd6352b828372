"""The graph as one recall may see it: under a filter, other documents lead nowhere."""

from collections.abc import Collection, Sequence
from itertools import islice

from hippostream.memory.recall.scope import Scope
from hippostream.memory.store.graph import GraphReader, Links, Stored
from hippostream.memory.store.store import Store
from hippostream.models.embedder import Vector


class ScopedGraph(GraphReader):
    def __init__(self, store: Store, scope: Scope) -> None:
        super().__init__(store, scope.tenant)
        self.scope = scope

    async def similar(self, vector: Vector, count: int) -> dict[str, float]:
        """The nearest passages' ids, with their cosines."""
        if not self.scope.is_filtered:
            return (await self.nearest("passage_vectors", [vector], count))[0]
        newest = await self.scope.newest("document")
        found = await self.nearest_among(newest.ids, vector)
        if not newest.are_all:
            [others] = await self.nearest("passage_vectors", [vector], self.scope.widened(count))
            found |= {id_: others[id_] for id_ in await self.passages(others)}
        return dict(islice(sorted(found.items(), key=lambda each: (-each[1], each[0])), count))

    async def passages(self, ids: Collection[str]) -> dict[str, Stored]:
        found = await super().passages(ids)
        if not self.scope.is_filtered:
            return found
        admitted = await self.scope.versions(each.passage.source_id for each in found.values())
        return {id_: each for id_, each in found.items() if each.passage.source_id in admitted}

    async def links(self, entities: Sequence[str]) -> dict[str, Links]:
        links = await super().links(entities)
        if not self.scope.is_filtered:
            return links
        admitted = await self.passages({id_ for each in links.values() for id_, _ in each.mentions})
        related = {
            pair
            for each in admitted.values()
            for ends in each.passage.relations
            for pair in (ends, ends[::-1])
        }
        return {
            entity: Links(
                [mention for mention in each.mentions if mention[0] in admitted],
                [other for other in each.related if (entity, other) in related],
            )
            for entity, each in links.items()
        }
