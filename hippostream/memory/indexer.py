"""Writes sources into the memory. Any order and any repetition gives the same records."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import orjson

from hippostream.errors import Outage
from hippostream.memory.arrival import Arrival
from hippostream.memory.database import Call
from hippostream.memory.graph.document import DocumentSource
from hippostream.memory.graph.writer import Extract, PassageWriter
from hippostream.memory.keys import Shelf
from hippostream.memory.source import Source
from hippostream.memory.step_writer import StepWriter
from hippostream.memory.store import Store
from hippostream.models.embedder import Embedder
from hippostream.schemas import ReceiptStatus


@dataclass(frozen=True)
class _Claim:
    """A version that its head has accepted, with every other shelf that the source was ever on."""

    arrival: Arrival[Any]
    former_shelves: list[Shelf]


class Indexer:
    def __init__(self, store: Store, embedder: Embedder, extract: Extract | None = None) -> None:
        self._store = store
        self._database = store.database
        self._keys = store.keys
        self._writers: dict[str, StepWriter | PassageWriter] = {
            Source.kind: StepWriter(store, embedder),
            DocumentSource.kind: PassageWriter(store, embedder, extract),
        }

    async def index(self, arrivals: Sequence[Arrival[Any]]) -> list[ReceiptStatus]:
        """Each arrival's status. What it reports is on Redis's disk."""
        statuses: dict[int, ReceiptStatus] = {}
        for round_ in _one_version_at_a_time(arrivals):
            statuses |= await self._index_distinct(round_)
        await self._store.require_live()
        return [statuses[number] for number in range(len(arrivals))]

    async def _index_distinct(self, arrivals: dict[int, Arrival[Any]]) -> dict[int, ReceiptStatus]:
        # 1. Each head says whether this version is news.
        statuses, claims = await self._claim(arrivals)
        # 2. The shards take it. One refuses if an item that it held has gone in the meantime.
        unplaced = list(claims.values())
        while unplaced:
            unplaced = await self._place(unplaced)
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
        self, arrivals: dict[int, Arrival[Any]]
    ) -> tuple[dict[int, ReceiptStatus], dict[int, _Claim]]:
        calls = [
            Call(
                "claim",
                [self._head(arrival)],
                [
                    arrival.version,
                    orjson.dumps(arrival.source.metadata, option=orjson.OPT_SORT_KEYS),
                    str(self._home(arrival)),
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
                case ["write", version, shelves]:
                    former = set(map(Shelf.parse, shelves.split())) - {self._home(arrival)}
                    claims[number] = _Claim(replace(arrival, version=version), sorted(former))
                case [status]:
                    statuses[number] = status
        return statuses, claims

    async def _place(self, claims: list[_Claim]) -> list[_Claim]:
        """Returns the claims that a shard refused."""
        claims = sorted(claims, key=lambda claim: claim.arrival.source.kind)
        placements: list[Call] = []
        for kind, writer in sorted(self._writers.items()):
            arrivals = [claim.arrival for claim in claims if claim.arrival.source.kind == kind]
            placements += await writer.placements(arrivals) if arrivals else []
        removals = [
            self._writers[shelf.kind].removal(claim.arrival, shelf.shard)
            for claim in claims
            for shelf in claim.former_shelves
        ]
        replies = await self._database.run([*placements, *removals], durably=True)
        return [claim for claim, placed in zip(claims, replies, strict=False) if not placed]

    def _head(self, arrival: Arrival[Any]) -> str:
        return self._keys.head(arrival.tenant, arrival.source.id)

    def _home(self, arrival: Arrival[Any]) -> Shelf:
        return Shelf(arrival.source.kind, arrival.source.shard(self._store.generation.shards))


def _one_version_at_a_time(arrivals: Sequence[Arrival[Any]]) -> list[dict[int, Arrival[Any]]]:
    """Rounds in which no id comes twice, so that receipts read as if events came one by one."""
    rounds: defaultdict[int, dict[int, Arrival[Any]]] = defaultdict(dict)
    seen: Counter[tuple[str, str]] = Counter()
    for number, arrival in enumerate(arrivals):
        identity = arrival.tenant, arrival.source.id
        rounds[seen[identity]][number] = arrival
        seen[identity] += 1
    return list(rounds.values())
