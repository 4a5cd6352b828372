"""Prepares the writes that put a trajectory's steps into a shard."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hippostream.memory.arrival import Arrival
from hippostream.memory.database import Call
from hippostream.memory.source import OUTCOME_RANKS, Source, normalise
from hippostream.memory.store import Store
from hippostream.memory.vectors import step_vector
from hippostream.models.embedder import Embedder

_REWORDING_COSINE = 0.9


@dataclass(frozen=True)
class StepWriter:
    store: Store
    embedder: Embedder

    async def placements(self, arrivals: Sequence[Arrival[Source]]) -> list[Call]:
        vectors = await self._embed_unknown_steps(arrivals)
        return await asyncio.to_thread(lambda: list(map(self._placement, arrivals, vectors)))

    def removal(self, arrival: Arrival[Any], shard: int) -> Call:
        return self._call(arrival, shard, rank=0, record="", steps=[])

    async def _embed_unknown_steps(
        self, arrivals: Sequence[Arrival[Source]]
    ) -> list[dict[str, bytes]]:
        """For each arrival, the vectors by step id. No text is embedded twice."""
        calls = [
            Call(
                "unknown", [self.store.keys.shard(a.tenant, self._home(a)).steps], a.source.step_ids
            )
            for a in arrivals
        ]
        wanted: list[dict[str, tuple[str, str]]] = []
        for arrival, unknown in zip(arrivals, await self.store.database.run(calls), strict=True):
            problem = normalise(arrival.source.problem)
            steps = dict(zip(arrival.source.step_ids, arrival.source.steps, strict=True))
            wanted.append({step_id: (problem, normalise(steps[step_id])) for step_id in unknown})

        texts = (text for each in wanted for pair in each.values() for text in pair)
        vectors = await self.embedder.embed_distinct(texts)
        return [
            {
                step_id: step_vector(vectors[problem], vectors[step])
                for step_id, (problem, step) in each.items()
            }
            for each in wanted
        ]

    def _placement(self, arrival: Arrival[Source], vectors: dict[str, bytes]) -> Call:
        source = arrival.source
        record = source.model_dump_json(exclude={"id", "metadata"}, exclude_none=True)
        steps: list[str | bytes] = []
        for step_id, bucket in zip(source.step_ids, source.buckets(), strict=True):
            steps += [step_id, bucket, vectors.get(step_id, b"")]
        return self._call(
            arrival, self._home(arrival), OUTCOME_RANKS[source.outcome], record, steps
        )

    def _call(
        self, arrival: Arrival[Any], shard: int, rank: int, record: str, steps: list[str | bytes]
    ) -> Call:
        origin = arrival.partition, arrival.offset
        return Call(
            "place_steps",
            self.store.keys.shard(arrival.tenant, shard),
            [arrival.source.id, arrival.version, rank, record, *origin, _REWORDING_COSINE, *steps],
        )

    def _home(self, arrival: Arrival[Source]) -> int:
        return arrival.source.shard(self.store.generation.shards)
