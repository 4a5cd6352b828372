"""Reads one tenant's graph, across its shards. What it has read, it keeps: use one a recall."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np
import orjson

from hippostream.database.connections import RedisCall
from hippostream.memory.model.document import Passage
from hippostream.memory.model.vectors import cosine_of, from_hex, nearest_of, packed
from hippostream.memory.store.exact_search import scored
from hippostream.memory.store.store import Store
from hippostream.models.embedder import Vector
from hippostream.text.entities import EntityRole

MOST_LINKS = 24
"""An entity's links to passages and to other entities are read only up to this number."""

_ROLES = {str(int(role)): role for role in EntityRole}

VectorSet = Literal["passage_vectors", "subject_vectors", "triple_vectors"]


class Stored(NamedTuple):
    passage: Passage
    vector: Vector


class Counts(NamedTuple):
    passages: int
    about: int
    """How many of those passages are about the entity."""


class Links(NamedTuple):
    mentions: list[tuple[str, EntityRole]]
    """Passage ids."""
    related: list[str]
    """The other entity of each triple."""


class GraphReader:
    def __init__(self, store: Store, tenant: str) -> None:
        self.generation = store.generation
        self._store = store
        self._database = store.database
        self._shards = store.graph_shards(tenant)
        self._passages: dict[str, Stored] = {}
        self._counts: dict[str, Counts] = {}

    async def sizes(self) -> tuple[int, int]:
        """How many passages and how many triples there are."""
        keys = ([shard.passages, shard.triple_vectors] for shard in self._shards)
        passages, triples = await self._store.sizes(keys)
        return passages, triples

    async def nearest(
        self, among: VectorSet, vectors: Sequence[Vector], count: int, effort: int = 200
    ) -> list[dict[str, float]]:
        """Returns for each vector the nearest elements with their cosines, nearest first."""
        sets = [
            [getattr(shard, among), *[shard.passage_crowd] * (among == "passage_vectors")]
            for shard in self._shards
        ]
        calls = [
            RedisCall("general/nearest", keys, [packed(vector), count, effort])
            for vector in vectors
            for keys in sets
        ]
        replies = iter(await self._database.run(calls))
        found = (nearest_of(islice(replies, len(sets))) for _ in vectors)
        return [dict(islice(each.items(), count)) for each in found]

    async def nearest_among(self, source_ids: Sequence[str], vector: Vector) -> dict[str, float]:
        """Every passage of these documents, with its cosine, nearest first."""
        script = "graph/search_among"
        rows = await scored(self._database, script, self._shards, packed(vector), source_ids)
        return {id_: cosine_of(score) for score, id_ in rows}

    async def best_holders(
        self, weights: Mapping[str, int], count: int, among: Sequence[str] | None = None
    ) -> list[str]:
        """The passages that hold the most of these terms, of all documents or of some."""
        arguments = orjson.dumps(weights), count, orjson.dumps(among)
        calls = [RedisCall("graph/best_holders", shard, arguments) for shard in self._shards]
        replies = await self._database.run(calls) if weights else []
        held = [each for reply in replies for each in orjson.loads(reply)]
        return [id_ for id_, _ in sorted(held, key=lambda each: (-each[1], each[0]))[:count]]

    async def passages(self, ids: Collection[str]) -> dict[str, Stored]:
        """A passage that has been removed in the meantime is left out."""
        unread = [id_ for id_ in ids if id_ not in self._passages]
        for reply in await self._from_each_shard("graph/read_passages", unread):
            lines = reply.split("\n") if reply else []
            for id_, record, digits in zip(lines[::3], lines[1::3], lines[2::3], strict=True):
                self._passages[id_] = Stored(Passage.model_validate_json(record), from_hex(digits))
        return {id_: self._passages[id_] for id_ in ids if id_ in self._passages}

    async def counts(self, entities: Collection[str]) -> dict[str, Counts]:
        unread = list({entity for entity in entities if entity not in self._counts})
        replies = await self._from_each_shard("graph/count_mentions", unread, int(EntityRole.NAME))
        if replies:
            totals = np.sum([orjson.loads(reply) for reply in replies], axis=0).tolist()
            self._counts.update(zip(unread, map(Counts, totals[::2], totals[1::2]), strict=True))
        return {entity: self._counts[entity] for entity in entities}

    async def links(self, entities: Sequence[str]) -> dict[str, Links]:
        replies = await self._from_each_shard("graph/read_links", entities, MOST_LINKS)
        links = {}
        for entity, *shards in zip(entities, *map(orjson.loads, replies), strict=True):
            mentions, relations = map(_first_of, zip(*shards, strict=True))
            links[entity] = Links(
                [(member[1:], _ROLES[member[0]]) for member in mentions],
                [member.partition("\0")[0] for member in relations],
            )
        return links

    async def every_passage(self) -> AsyncIterator[tuple[str, Passage]]:
        """One may come twice, if the memory grows meanwhile."""
        for shard in self._shards:
            async for records in self._database.scan("hscan", shard.passages):
                for id_, record in records.items():
                    yield id_, Passage.model_validate_json(record)

    async def _from_each_shard(self, script: str, items: Sequence[str], *options: int) -> list[str]:
        # Lists go both ways as one string, which takes a fraction of the time to parse.
        calls = [
            RedisCall(script, shard, [orjson.dumps(items), *options]) for shard in self._shards
        ]
        return await self._database.run(calls) if items else []


def _first_of(members_by_shard: Sequence[list[str]]) -> list[str]:
    return sorted(chain(*members_by_shard))[:MOST_LINKS]
