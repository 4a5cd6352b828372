"""Reads one tenant's steps, across its shards."""

import math
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import orjson

from hippostream.database import Database
from hippostream.database.connections import RedisCall
from hippostream.database.keys import ShardKeys
from hippostream.memory.model.trajectory import (
    OUTCOME_RANKS,
    HeldTrajectory,
    Opening,
    StoredTrajectory,
)
from hippostream.memory.model.vectors import from_hex
from hippostream.memory.store.exact_search import scored
from hippostream.memory.store.keywords import KeywordReader
from hippostream.models.embedder import Vector
from hippostream.schemas import Outcome

_LIKELIEST = 2  # of the shards that a query is routed to; the others seldom hold half of the best
_RECORDS_A_READ = 64


class StoredStep(NamedTuple):
    source: HeldTrajectory
    position: int
    vector: Vector


@dataclass(frozen=True)
class StepFilter:
    outcomes: Collection[Outcome] = tuple(OUTCOME_RANKS)
    openings: Collection[Opening] = ()
    """Any step, if there are none."""

    def admits(self, source: StoredTrajectory, position: int) -> bool:
        is_opening = not self.openings or source.opening(position) in self.openings
        return is_opening and source.outcome in self.outcomes

    @property
    def ranks(self) -> list[int]:
        return [OUTCOME_RANKS[outcome] for outcome in self.outcomes]

    @property
    def expression(self) -> str:
        """Writes this filter as an expression on the attributes of the index's entries."""
        terms = [f".first in {list(map(int, self.openings))}"] if self.openings else []
        terms += [f".rank in {self.ranks}"] if len(self.ranks) < len(OUTCOME_RANKS) else []
        return " and ".join(terms)


class _Record(NamedTuple):
    """A source as a shard has sent it. Only those that are chosen are parsed."""

    shard: int
    source_id: str
    text: str
    placement: str


class _Row(NamedTuple):
    distance: float
    record: _Record
    step_id: str
    is_of_the_crowd: bool
    digits: str

    @property
    def position(self) -> int:
        """Puts the steps of one source in order."""
        return self.record.placement.find(self.step_id)


class StepReader:
    """It keeps the sources that it has read, and where it has seen others: use one a recall."""

    def __init__(self, database: Database, shards: Sequence[ShardKeys]) -> None:
        self.keywords = KeywordReader(database, shards)
        self._database = database
        self._shards = shards
        self._parsed: dict[tuple[int, str, str], HeldTrajectory] = {}

    async def nearest(
        self,
        vector: bytes,
        count: int,
        only: StepFilter,
        shards: Sequence[int] = (),
        *,
        past_the_crowd: bool = False,
    ) -> list[StoredStep]:
        """In these shards, the likeliest first, or in all if none is named.

        With `past_the_crowd`, as many more from the part of the index that routine cannot fill.
        What is in that part depends on the order of arrival.
        """
        counts = dict.fromkeys(shards or range(len(self._shards)), count)
        counts |= dict.fromkeys(shards[_LIKELIEST:], math.ceil(count / 2))
        options = only.expression, int(past_the_crowd)
        calls = [
            RedisCall("steps/search", self._shards[shard], [vector, its, *options])
            for shard, its in counts.items()
        ]
        rows: list[_Row] = []
        for shard, (found, *sources) in zip(counts, await self._database.run(calls), strict=True):
            records = {record.source_id: record for record in _records(shard, sources)}
            rows += [
                _Row(-score, records[source_id], step_id, is_of_the_crowd, digits)
                for is_of_the_crowd, score, source_id, step_id, digits in orjson.loads(found)
            ]
        rows.sort(key=lambda row: (row.distance, row.record.source_id, row.position))
        sparse = (row for row in rows[count:] if not row.is_of_the_crowd)
        return [
            StoredStep(s := self._parse(r.record), s.step_ids.index(r.step_id), from_hex(r.digits))
            for r in (*rows[:count], *islice(sparse, count * past_the_crowd))
        ]

    async def nearest_among(
        self, source_ids: Sequence[str], vector: bytes, only: StepFilter
    ) -> list[tuple[str, int]]:
        """These sources' steps, each as its source and its position, the nearest first."""
        wanted = "".join(map(str, only.ranks)), "".join(map(str, map(int, only.openings)))
        rows = await scored(
            self._database, "steps/search_among", self._shards, vector, source_ids, *wanted
        )
        return [(source_id, position) for _, _, source_id, position in rows]

    async def sources(self, source_ids: Sequence[str]) -> dict[str, HeldTrajectory]:
        """Reads the sources in this order. One whose shard is not known is sought on all."""
        by_shard: defaultdict[int, list[str]] = defaultdict(list)
        seen_on = self.keywords.seen_on
        for id_ in source_ids:
            for shard in [seen_on[id_]] if id_ in seen_on else range(len(self._shards)):
                by_shard[shard].append(id_)
        calls = [
            RedisCall(
                "steps/read_sources", [self._shards[n].sources, self._shards[n].placements], ids
            )
            for n, ids in by_shard.items()
        ]
        records = chain.from_iterable(map(_records, by_shard, await self._database.run(calls)))
        found = {record.source_id: self._parse(record) for record in records}
        return {id_: found[id_] for id_ in source_ids if id_ in found}

    async def at(self, positions: Iterable[tuple[HeldTrajectory, int]]) -> list[StoredStep]:
        """A step that has gone in the meantime is left out."""
        by_shard: defaultdict[int, list[tuple[HeldTrajectory, int]]] = defaultdict(list)
        for source, position in positions:
            by_shard[source.on_shard].append((source, position))
        calls = [
            RedisCall("steps/read_vectors", self._shards[shard], [s.step_ids[n] for s, n in its])
            for shard, its in by_shard.items()
        ]
        vectors = chain.from_iterable(await self._database.run(calls))
        replies = zip(chain.from_iterable(by_shard.values()), vectors, strict=True)
        return [StoredStep(*step, from_hex(digits)) for step, digits in replies if digits]

    async def sample(self, count: int) -> AsyncIterator[StoredTrajectory]:
        """About `count` at random, or all if there are fewer."""
        sizes = [await self._database.read("HLEN", keys.sources) for keys in self._shards]
        for keys, size in zip(self._shards, sizes, strict=True):
            share = size and math.ceil(count * size / sum(sizes))
            source_ids = await self._database.read("HRANDFIELD", keys.sources, share)
            for start in range(0, len(source_ids), _RECORDS_A_READ):
                page = source_ids[start : start + _RECORDS_A_READ]
                records = await self._database.read("HMGET", keys.sources, *page)
                for id_, record in zip(page, records, strict=True):
                    if record:
                        yield StoredTrajectory(id=id_, **orjson.loads(record))

    def _parse(self, record: _Record) -> HeldTrajectory:
        shard, source_id, text, placement = record
        if (key := (shard, source_id, placement)) not in self._parsed:
            ids = orjson.loads(placement)["steps"]
            self._parsed[key] = HeldTrajectory(
                id=source_id, on_shard=shard, held_ids=ids, **orjson.loads(text)
            )
        return self._parsed[key]


def _records(shard: int, reply: Sequence[str]) -> list[_Record]:
    return [_Record(shard, *reply[start : start + 3]) for start in range(0, len(reply), 3)]
