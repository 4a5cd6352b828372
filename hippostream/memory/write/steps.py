"""Prepares the writes that put a trajectory's steps into a shard."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import orjson

from hippostream.database.connections import RedisCall
from hippostream.memory.model.placement import Placement
from hippostream.memory.model.recipes import Halves
from hippostream.memory.model.trajectory import OUTCOME_RANKS, StoredTrajectory
from hippostream.memory.model.vectors import step_vector, weighted_sum
from hippostream.memory.store.store import Store
from hippostream.memory.write.placing import Arguments, Placing, to_stage
from hippostream.models.embedder import Embeddings

_SCRIPT = "steps/place_steps"
_REWORDING_COSINE = 0.9

_Steps = dict[str, Halves]
"""What is embedded for each step, by its id."""


@dataclass(frozen=True)
class StepWriter:
    store: Store

    async def texts(self, placements: Sequence[Placement[StoredTrajectory]]) -> list[list[str]]:
        """Returns the texts to embed for each placement."""
        return [_texts(steps) for steps in await self._unknown_steps(placements)]

    async def placings(
        self, placements: Sequence[Placement[StoredTrajectory]], embeddings: Embeddings
    ) -> list[Placing]:
        unknown = await self._unknown_steps(placements)
        of = await embeddings.of(text for steps in unknown for text in _texts(steps))
        vectors = [
            {
                id_: step_vector(weighted_sum(state, of), weighted_sum(own, of))
                for id_, (state, own) in steps.items()
            }
            for steps in unknown
        ]
        return await asyncio.to_thread(lambda: list(map(self._filling, placements, vectors)))

    def removal(self, placement: Placement[Any], shard: int) -> Placing:
        keys = self.store.keys.shard(placement.tenant, shard)
        return Placing(_SCRIPT, keys, placement, self._arguments(rank=0))

    async def _unknown_steps(
        self, placements: Sequence[Placement[StoredTrajectory]]
    ) -> list[_Steps]:
        """Returns for each placement the steps that its shard lacks, with their texts."""
        calls = [
            RedisCall(
                "general/unknown",
                [self.store.keys.shard(p.tenant, p.shard).steps],
                p.source.step_ids,
            )
            for p in placements
        ]
        replies = zip(placements, await self.store.database.run(calls), strict=True)
        return [self._halves(placement.source, set(unknown)) for placement, unknown in replies]

    def _halves(self, source: StoredTrajectory, step_ids: set[str]) -> _Steps:
        positions = {id_: n for n, id_ in enumerate(source.step_ids) if id_ in step_ids}
        halves = source.embedded(self.store.generation.recipe, positions.values())
        return dict(zip(positions, halves, strict=True))

    def _filling(
        self, placement: Placement[StoredTrajectory], vectors: dict[str, bytes]
    ) -> Placing:
        source = placement.source
        rank = OUTCOME_RANKS[source.outcome]
        record = source.record()
        keywords, record["gists"] = " ".join(source.keywords()), "".join(source.gists)
        steps = [
            (id_, bucket, int(source.opening(position)), vectors.get(id_, b""))
            for position, (id_, bucket) in enumerate(
                zip(source.step_ids, source.buckets(), strict=True)
            )
        ]
        new = [step for step in steps if step[-1]]
        if parts := [self._arguments(rank, steps=part) for part in to_stage(new)]:
            steps = [(*step[:-1], b"") for step in steps]
        keys = self.store.keys.shard(placement.tenant, placement.shard)
        whole = self._arguments(rank, orjson.dumps(record), keywords, steps)
        return Placing(_SCRIPT, keys, placement, whole, parts)

    def _arguments(
        self, rank: int, record: bytes = b"", keywords: str = "", steps: Sequence[Arguments] = ()
    ) -> Arguments:
        return [rank, record, keywords, _REWORDING_COSINE, *chain.from_iterable(steps)]


def _texts(steps: _Steps) -> list[str]:
    return [text for state, own in steps.values() for text in (*state, *own)]
