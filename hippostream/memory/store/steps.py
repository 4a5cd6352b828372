"""Reads one tenant's steps, across its shards."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import orjson

from hippostream.database import Database
from hippostream.database.connections import Call
from hippostream.database.keys import ShardKeys
from hippostream.memory.model.trajectory import OUTCOME_RANKS, Opening, StoredTrajectory
from hippostream.memory.model.vectors import from_hex
from hippostream.memory.store.among import having, scored
from hippostream.models.embedder import Vector
from hippostream.schemas import Outcome


class StoredStep(NamedTuple):
    source: StoredTrajectory
    position: int
    vector: Vector


class Holders(NamedTuple):
    """The sources that hold a keyword."""

    total: int
    first: list[str]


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
        """On the attributes of the index's entries."""
        terms = [f".first in {list(map(int, self.openings))}"] if self.openings else []
        terms += [f".rank in {self.ranks}"] if len(self.ranks) < len(OUTCOME_RANKS) else []
        return " and ".join(terms)


@dataclass(frozen=True)
class StepReader:
    database: Database
    shards: Sequence[ShardKeys]

    async def nearest(
        self, vector: bytes, count: int, only: StepFilter, *, past_the_crowd: bool = False
    ) -> list[StoredStep]:
        """With `past_the_crowd`, as many more from the part of the index that routine cannot fill.

        What is in that part depends on the order of arrival.
        """
        calls = [Call("steps/search", s, [vector, count, only.expression]) for s in self.shards]
        rows: list[tuple[int, float, str, int, str]] = []
        records: dict[str, str] = {}
        for found, *sources in await self.database.run(calls):
            rows += orjson.loads(found)
            records.update(zip(sources[::2], sources[1::2], strict=True))
        rows.sort(key=lambda row: (-row[1], *row[2:4]))
        sparse = (row for row in rows[count:] if not row[0])
        rows = [*rows[:count], *islice(sparse, count * past_the_crowd)]
        parsed = {
            id_: StoredTrajectory(id=id_, **orjson.loads(records[id_]))
            for id_ in {row[2] for row in rows}
        }
        return [StoredStep(parsed[id_], n, from_hex(digits)) for _, _, id_, n, digits in rows]

    async def nearest_among(
        self, source_ids: Sequence[str], vector: bytes, only: StepFilter
    ) -> list[tuple[str, int]]:
        """These sources' steps, each as its source and its position, the nearest first."""
        wanted = "".join(map(str, only.ranks)), "".join(map(str, map(int, only.openings)))
        rows = await scored(
            self.database, "steps/search_among", self.shards, vector, source_ids, *wanted
        )
        return [(source_id, position) for _, _, source_id, position in rows]

    async def at(self, places: Sequence[tuple[StoredTrajectory, int]]) -> list[StoredStep]:
        """A step that has gone in the meantime is left out."""
        calls = [
            Call("steps/read_vectors", self.shards[s.shard(len(self.shards))], [s.step_ids[n]])
            for s, n in places
        ]
        replies = zip(places, await self.database.run(calls), strict=True)
        return [StoredStep(*place, from_hex(digits)) for place, digits in replies if digits]

    async def holders(self, keywords: Sequence[str], count: int) -> tuple[int, dict[str, Holders]]:
        """How many sources there are, and for each keyword up to `count` of them."""
        arguments = orjson.dumps(keywords), count
        calls = [
            Call("steps/read_keywords", [s.keywords, s.sources], arguments) for s in self.shards
        ]
        sizes, shards = zip(*map(orjson.loads, await self.database.run(calls)), strict=True)
        return sum(sizes), {
            keyword: Holders(
                sum(n for n, _ in held), sorted(id_ for _, ids in held for id_ in ids)[:count]
            )
            for keyword, *held in zip(keywords, *shards, strict=True)
        }

    async def holders_among(
        self, source_ids: Sequence[str], keywords: Sequence[str]
    ) -> dict[str, list[str]]:
        prefixes = [f"{keyword}\0" for keyword in keywords]
        shards = await asyncio.gather(
            *(having(self.database, s.keywords, prefixes, source_ids) for s in self.shards)
        )
        return {
            keyword: [source_ids[number] for numbers in held for number in numbers]
            for keyword, *held in zip(keywords, *shards, strict=True)
        }
