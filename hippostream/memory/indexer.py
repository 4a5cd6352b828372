"""Writes trajectories into the memory. Any order and any repetition gives the same records."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import orjson

from hippostream.errors import Outage
from hippostream.memory.database import Call
from hippostream.memory.keys import ShardKeys
from hippostream.memory.source import OUTCOME_RANKS, Source, normalise
from hippostream.memory.store import Store
from hippostream.memory.vectors import step_vector
from hippostream.models.embedder import Embedder
from hippostream.schemas import ReceiptStatus, Trajectory
from hippostream.schemas.fields import epoch_ms

_REWORDING_COSINE = 0.9


@dataclass(frozen=True)
class Arrival:
    """One version of a source, and the place in the log that it came from."""

    tenant: str
    source: Source
    version: str
    partition: str
    offset: int

    @classmethod
    def of(cls, trajectory: Trajectory, logged_at_ms: int, partition: str, offset: int) -> Self:
        time = epoch_ms(trajectory.updated_at) if trajectory.updated_at else logged_at_ms
        version = f"{time:015d}{trajectory.content_hash}"
        return cls(trajectory.tenant, Source.of(trajectory), version, partition, offset)


@dataclass(frozen=True)
class _Claim:
    """A version that its head has accepted, with every shard that the source was ever in."""

    arrival: Arrival
    shards: list[int]


class Indexer:
    def __init__(self, store: Store, embedder: Embedder) -> None:
        self._store = store
        self._database = store.database
        self._keys = store.keys
        self._shard_count = store.generation.shards
        self._embedder = embedder

    async def index(self, arrivals: Sequence[Arrival]) -> list[ReceiptStatus]:
        """Each arrival's status. What it reports is on Redis's disk."""
        statuses: dict[int, ReceiptStatus] = {}
        for round_ in _one_version_at_a_time(arrivals):
            statuses |= await self._index_distinct(round_)
        await self._store.require_live()
        return [statuses[number] for number in range(len(arrivals))]

    async def _index_distinct(self, arrivals: dict[int, Arrival]) -> dict[int, ReceiptStatus]:
        # 1. Each head says whether this version is news.
        statuses, claims = await self._claim(arrivals)
        # 2. The shards take it. One refuses if a step that it held has gone in the meantime.
        unplaced = list(claims.values())
        while unplaced:
            unplaced = await self._place(unplaced, await self._embed_unknown_steps(unplaced))
        # 3. Only from now on is a redelivery a duplicate.
        calls = [
            Call("complete", [self._head(claim.arrival)], [claim.arrival.version])
            for claim in claims.values()
        ]
        statuses.update(zip(claims, await self._database.run(calls), strict=True))
        if "lost" in statuses.values():
            raise Outage(f"Redis at {self._database.address} lost a write.")
        return statuses

    async def _claim(
        self, arrivals: dict[int, Arrival]
    ) -> tuple[dict[int, ReceiptStatus], dict[int, _Claim]]:
        calls = [
            Call(
                "claim",
                [self._head(arrival)],
                [
                    arrival.version,
                    orjson.dumps(arrival.source.metadata, option=orjson.OPT_SORT_KEYS),
                    arrival.source.shard(self._shard_count),
                ],
            )
            for arrival in arrivals.values()
        ]
        tenants = {arrival.tenant for arrival in arrivals.values()}
        calls += [Call("add_tenant", [self._keys.tenants], [tenant]) for tenant in tenants]
        replies = await self._database.run(calls, durably=True)

        statuses, claims = {}, {}
        for (number, arrival), reply in zip(arrivals.items(), replies, strict=False):
            match reply:
                case ["write", version, shards]:
                    touched = [int(shard) for shard in shards.split()]
                    claims[number] = _Claim(replace(arrival, version=version), touched)
                case [status]:
                    statuses[number] = status
        return statuses, claims

    async def _embed_unknown_steps(self, claims: list[_Claim]) -> list[dict[str, bytes]]:
        """For each claim, the vectors by step id. No text is embedded twice."""
        sources = [claim.arrival.source for claim in claims]
        calls = [
            Call("unknown_steps", self._home(claim.arrival), claim.arrival.source.step_ids)
            for claim in claims
        ]
        wanted: list[dict[str, tuple[str, str]]] = []
        for source, unknown in zip(sources, await self._database.run(calls), strict=True):
            problem = normalise(source.problem)
            steps = dict(zip(source.step_ids, source.steps, strict=True))
            wanted.append({step_id: (problem, normalise(steps[step_id])) for step_id in unknown})

        texts = list(dict.fromkeys(t for each in wanted for pair in each.values() for t in pair))
        vectors = dict(zip(texts, await self._embedder.embed(texts), strict=True))
        return [
            {
                step_id: step_vector(vectors[problem], vectors[step])
                for step_id, (problem, step) in each.items()
            }
            for each in wanted
        ]

    async def _place(self, claims: list[_Claim], vectors: list[dict[str, bytes]]) -> list[_Claim]:
        """Returns the claims that a shard refused."""
        writes = await asyncio.to_thread(
            lambda: [
                (number, self._placement(claim.arrival, shard, vectors[number]))
                for number, claim in enumerate(claims)
                for shard in claim.shards
            ]
        )
        replies = await self._database.run([call for _, call in writes], durably=True)
        refused = {
            number for (number, _), placed in zip(writes, replies, strict=True) if not placed
        }
        return [claims[number] for number in sorted(refused)]

    def _placement(self, arrival: Arrival, shard: int, vectors: dict[str, bytes]) -> Call:
        source = arrival.source
        record = ""
        steps: list[str | bytes] = []
        if shard == source.shard(self._shard_count):
            record = source.model_dump_json(exclude={"id", "metadata"}, exclude_none=True)
            for step_id, bucket in zip(source.step_ids, source.buckets(), strict=True):
                steps += [step_id, bucket, vectors.get(step_id, b"")]
        return Call(
            "place",
            self._keys.shard(arrival.tenant, shard),
            [
                source.id,
                arrival.version,
                OUTCOME_RANKS[source.outcome],
                record,
                arrival.partition,
                arrival.offset,
                _REWORDING_COSINE,
                *steps,
            ],
        )

    def _head(self, arrival: Arrival) -> str:
        return self._keys.head(arrival.tenant, arrival.source.id)

    def _home(self, arrival: Arrival) -> ShardKeys:
        return self._keys.shard(arrival.tenant, arrival.source.shard(self._shard_count))


def _one_version_at_a_time(arrivals: Sequence[Arrival]) -> list[dict[int, Arrival]]:
    """Rounds in which no id comes twice, so that receipts read as if events came one by one."""
    rounds: defaultdict[int, dict[int, Arrival]] = defaultdict(dict)
    seen: Counter[tuple[str, str]] = Counter()
    for number, arrival in enumerate(arrivals):
        identity = arrival.tenant, arrival.source.id
        rounds[seen[identity]][number] = arrival
        seen[identity] += 1
    return list(rounds.values())
