"""Prepares the writes that put a trajectory's steps into a shard."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hippostream.memory.database import Call
from hippostream.memory.placement import Placement
from hippostream.memory.source import OUTCOME_RANKS, Source
from hippostream.memory.store import Store
from hippostream.memory.vectors import step_vector
from hippostream.models.embedder import Embedder

_REWORDING_COSINE = 0.9


@dataclass(frozen=True)
class StepWriter:
    store: Store
    embedder: Embedder

    async def calls(self, placements: Sequence[Placement[Source]]) -> list[Call]:
        vectors = await self._embed_unknown_steps(placements)
        return await asyncio.to_thread(lambda: list(map(self._filling, placements, vectors)))

    def removal(self, placement: Placement[Any], shard: int) -> Call:
        return self._call(placement, shard, rank=0, record="", steps=[])

    async def _embed_unknown_steps(
        self, placements: Sequence[Placement[Source]]
    ) -> list[dict[str, bytes]]:
        """For each placement, the vectors by step id. No text is embedded twice."""
        calls = [
            Call(
                "unknown", [self.store.keys.shard(p.tenant, self._home(p)).steps], p.source.step_ids
            )
            for p in placements
        ]
        wanted: list[dict[str, tuple[str, str]]] = []
        for placement, unknown in zip(
            placements, await self.store.database.run(calls), strict=True
        ):
            source = placement.source
            halves = dict(zip(source.step_ids, source.embedded(), strict=True)) if unknown else {}
            wanted.append({step_id: halves[step_id] for step_id in unknown})

        texts = (text for each in wanted for pair in each.values() for text in pair)
        vectors = await self.embedder.embed_distinct(texts)
        return [
            {
                step_id: step_vector(vectors[state], vectors[step])
                for step_id, (state, step) in each.items()
            }
            for each in wanted
        ]

    def _filling(self, placement: Placement[Source], vectors: dict[str, bytes]) -> Call:
        source = placement.source
        record = source.model_dump_json(exclude={"id", "metadata"}, exclude_defaults=True)
        steps: list[str | bytes] = []
        for step_id, bucket in zip(source.step_ids, source.buckets(), strict=True):
            steps += [step_id, bucket, vectors.get(step_id, b"")]
        return self._call(
            placement, self._home(placement), OUTCOME_RANKS[source.outcome], record, steps
        )

    def _call(
        self,
        placement: Placement[Any],
        shard: int,
        rank: int,
        record: str,
        steps: list[str | bytes],
    ) -> Call:
        return Call(
            "place_steps",
            self.store.keys.shard(placement.tenant, shard),
            [placement.source_id, placement.revision, rank, record, _REWORDING_COSINE, *steps],
        )

    def _home(self, placement: Placement[Source]) -> int:
        return placement.source.shard(self.store.generation.shards)
