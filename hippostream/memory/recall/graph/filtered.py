"""The graph as one recall may see it: under a filter, other documents lead nowhere."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice

from hippostream.memory.recall.eligibility import EligibleSources
from hippostream.memory.store.graph import GraphReader, Links, Stored
from hippostream.memory.store.store import Store
from hippostream.models.embedder import Vector


class FilteredGraph(GraphReader):
    def __init__(self, store: Store, eligible: EligibleSources) -> None:
        super().__init__(store, eligible.tenant)
        self.eligible = eligible
        self._scored: dict[str, float] | None = None

    async def similar(self, vector: Vector, count: int) -> dict[str, float]:
        """The nearest passages' ids, with their cosines."""
        [nearest] = await self.nearest("passage_vectors", [vector], self.eligible.widened(count))
        if not self.eligible.is_filtered:
            return nearest
        found = {id_: nearest[id_] for id_ in await self.passages(nearest)}
        if len(found) < count:
            if self._scored is None:
                self._scored = await self.nearest_among(
                    (await self.eligible.newest("document")).ids, vector
                )
            found |= self._scored
        return dict(islice(sorted(found.items(), key=lambda each: (-each[1], each[0])), count))

    async def holding(self, weights: Mapping[str, int], count: int) -> list[str]:
        """The ids of the passages that hold the most of these terms."""
        found = await self.best_holders(weights, count)
        if self.eligible.is_filtered:
            found += await self.best_holders(
                weights, count, (await self.eligible.newest("document")).ids
            )
        return found

    async def passages(self, ids: Collection[str]) -> dict[str, Stored]:
        found = await super().passages(ids)
        if not self.eligible.is_filtered:
            return found
        admitted = await self.eligible.versions(each.passage.source_id for each in found.values())
        return {id_: each for id_, each in found.items() if each.passage.source_id in admitted}

    async def links(self, entities: Sequence[str]) -> dict[str, Links]:
        links = await super().links(entities)
        if not self.eligible.is_filtered:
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
