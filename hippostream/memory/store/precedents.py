"""Reads one tenant's precedents."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import get_args

import orjson

from hippostream.database import Database
from hippostream.database.connections import Call
from hippostream.database.keys import PrecedentKeys
from hippostream.memory.model.listing import Position
from hippostream.memory.model.precedent import (
    MOST_FAILURES_COUNTED,
    TERM_LENGTH,
    Postings,
    Precedent,
    Terms,
)
from hippostream.memory.model.utility import FailedCalls
from hippostream.memory.model.vectors import cosine_of, nearest_of, packed
from hippostream.memory.store.among import having, scored
from hippostream.models.embedder import Vector
from hippostream.schemas import Group

_SEARCH_EFFORT = 200
_LONGEST_CACHED = 2**13


@dataclass(frozen=True)
class PrecedentStore:
    database: Database
    keys: PrecedentKeys

    async def postings(self, terms: Collection[str], count: int) -> dict[str, Postings]:
        """For each term, with up to `count` of its runs."""
        if not terms:
            return {}
        arguments = orjson.dumps(list(terms)), count
        [reply] = await self.database.run(
            [Call("precedents/read_postings", [self.keys.postings], arguments)]
        )
        return {
            term: Postings(runs, [Position.parse(each[TERM_LENGTH:]) for each in latest])
            for term, (runs, latest) in zip(terms, orjson.loads(reply), strict=True)
        }

    async def postings_among(
        self, runs: Sequence[Position], terms: Collection[str], count: int
    ) -> dict[str, Postings]:
        """As `postings` would be if there were only these runs, which come newest first."""
        held = await having(self.database, self.keys.postings, list(terms), list(map(str, runs)))
        return {
            term: Postings(len(numbers), [runs[number] for number in numbers[:count]])
            for term, numbers in zip(terms, held, strict=True)
        }

    async def get(self, source_ids: Sequence[str]) -> dict[str, Precedent]:
        """One that has gone in the meantime is left out."""
        held = (
            await self.database.read("HMGET", self.keys.precedents, *source_ids)
            if source_ids
            else ()
        )
        return {
            source_id: (_parsed if len(text) < _LONGEST_CACHED else _parsed.__wrapped__)(text)
            for source_id, text in zip(source_ids, held, strict=True)
            if text
        }

    async def nearest_tasks(self, vector: Vector, count: int) -> dict[str, float]:
        """Their terms, each with its cosine."""
        arguments = packed(vector), count, _SEARCH_EFFORT
        index = self.keys.task_vectors, self.keys.task_crowd
        replies = await self.database.run([Call("general/nearest", index, arguments)])
        return dict(islice(nearest_of(replies).items(), count))

    async def tasks_among(self, source_ids: Sequence[str], vector: Vector) -> dict[str, float]:
        """The terms of these runs' tasks, each with its cosine, nearest first."""
        script = "precedents/search_among"
        rows = await scored(self.database, script, [self.keys], packed(vector), source_ids)
        return {term: cosine_of(score) for score, term in rows}

    async def failed_calls(self) -> FailedCalls | None:
        counts = range(MOST_FAILURES_COUNTED + 1)
        sides = [[Terms.trial(group, count) for count in counts] for group in get_args(Group)]
        postings = await self.postings([term for side in sides for term in side], 0)
        memory, control = ([postings[term].runs for term in side] for side in sides)
        return FailedCalls.of(memory, control) if any(memory + control) else None

    async def commonest_failures(self, tools: Collection[str], limit: int) -> dict[str, int]:
        """Their terms, each with its count of failed calls. Of any tool, if none is named."""
        found: dict[str, int] = {}
        start, size = 0, max(limit, 256)
        while len(found) < limit:
            page = await self.database.read(
                "ZREVRANGE", self.keys.failures, start, start + size - 1, "WITHSCORES"
            )
            for member, count in zip(page[::2], page[1::2], strict=True):
                if not tools or member[TERM_LENGTH:] in tools:
                    found[member[:TERM_LENGTH]] = int(count)
            if len(page) < 2 * size:
                break
            start += size
        return dict(list(found.items())[:limit])


@lru_cache(2048)
def _parsed(text: str) -> Precedent:
    """The same runs are read again and again, and a call's words are found once for each."""
    return Precedent.model_validate_json(text)
