"""Reads one generation of the memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import orjson
from pydantic import BaseModel

from hippostream.errors import HippostreamError
from hippostream.memory.database import Call, Database
from hippostream.memory.generation import Generation, first_generation, live_generation
from hippostream.memory.graph.document import DocumentSource
from hippostream.memory.keys import GraphKeys, Keys, ShardKeys, Shelf
from hippostream.memory.source import Source
from hippostream.memory.vectors import cosine_of
from hippostream.models.embedder import Embedder
from hippostream.schemas import Recalled
from hippostream.settings import DEFAULT_EMBEDDER, Settings


class Stats(BaseModel):
    trajectories: int = 0
    steps: int = 0
    index_entries: int = 0
    """Fewer than the steps, where rewordings share one."""
    documents: int = 0
    passages: int = 0


@dataclass(frozen=True)
class Match:
    source: Source
    position: int
    similarity: float

    @property
    def recalled(self) -> Recalled:
        return self.source.recalled(self.position, self.similarity)


class Store:
    def __init__(self, database: Database, namespace: str, generation: Generation) -> None:
        self.database = database
        self.generation = generation
        self.keys = Keys(namespace, generation.name)

    @classmethod
    async def find(cls, database: Database, namespace: str) -> Self | None:
        """The live generation, or None before any worker has run."""
        generation = await live_generation(database, namespace)
        return cls(database, namespace, generation) if generation else None

    async def require_live(self) -> None:
        """A worker must not go on with a memory that has gone from under it."""
        live = await live_generation(self.database, self.keys.namespace)
        if not live or live.name != self.generation.name:
            raise HippostreamError(
                f"Redis at {self.database.address} no longer holds this worker's memory. "
                "Start the workers again, and they fill it from the log."
            )

    async def search(self, tenant: str, vector: bytes, limit: int, where: str = "") -> list[Match]:
        """The nearest steps. `where` filters on the attributes `.first` and `.correct`."""
        calls = [Call("search", shard, [vector, limit, where]) for shard in self._shards(tenant)]
        rows = [row for rows in await self.database.run(calls) for row in rows]
        rows.sort(key=lambda row: (-float(row[0]), row[2], row[1]))
        return [
            Match(Source(id=source_id, **orjson.loads(record)), position, cosine_of(score))
            for score, position, source_id, record in rows[:limit]
        ]

    async def source(self, tenant: str, source_id: str) -> Source | DocumentSource | None:
        head = self.keys.head(tenant, source_id)
        home, metadata = await self.database.read(lambda r: r.hmget(head, ["shelf", "metadata"]))
        if home is None:
            return None
        kind, shard = Shelf.parse(home)
        model: type[Source | DocumentSource]
        if kind == Source.kind:
            model, records = Source, self.keys.shard(tenant, shard).sources
        else:
            model, records = DocumentSource, self.keys.graph(tenant, shard).documents
        record = await self.database.read(lambda redis: redis.hget(records, source_id))
        if record is None:
            return None
        return model(id=source_id, metadata=orjson.loads(metadata), **orjson.loads(record))

    async def stats(self, tenant: str) -> Stats:
        shards = zip(self._shards(tenant), self.graph_shards(tenant), strict=True)
        totals = await self.sizes(
            [s.sources, s.steps, s.vectors, g.documents, g.passages] for s, g in shards
        )
        return Stats(**dict(zip(Stats.model_fields, totals, strict=True)))

    async def sizes(self, keys_by_shard: Iterable[Sequence[str]]) -> list[int]:
        """The size of each hash or vector set, summed over the shards."""
        replies = await self.database.run([Call("count", keys, []) for keys in keys_by_shard])
        return [sum(sizes) for sizes in zip(*replies, strict=True)]

    def graph_shards(self, tenant: str) -> list[GraphKeys]:
        return [self.keys.graph(tenant, number) for number in range(self.generation.shards)]

    def _shards(self, tenant: str) -> list[ShardKeys]:
        return [self.keys.shard(tenant, number) for number in range(self.generation.shards)]


async def open_memory(database: Database, settings: Settings) -> tuple[Store, Embedder]:
    """The live generation and its embedder. An empty Redis gets its first generation."""
    generation = await live_generation(database, settings.namespace)
    name = settings.embedder or (generation.embedder if generation else DEFAULT_EMBEDDER)
    embedder = await Embedder.load(name)
    if not generation:
        generation = await first_generation(database, settings.namespace, embedder, settings.shards)
    await generation.check(embedder)
    return Store(database, settings.namespace, generation), embedder
