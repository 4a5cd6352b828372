"""Reads the evidence of one tenant's runs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import orjson

from hippostream.database import Database
from hippostream.database.connections import RedisCall
from hippostream.database.keys import EvidenceKeys
from hippostream.lessons.evidence import TOPIC_LENGTH, Row
from hippostream.lessons.source import Listing
from hippostream.memory.model.evidence import (
    MOST_FAILURES_COUNTED,
    cost_topic,
    failed_calls_topic,
    parse_facts,
    parse_observation,
)
from hippostream.memory.model.listing import Position
from hippostream.memory.model.utility import FailedCalls, Spending
from hippostream.memory.store.verdicts import VerdictStore
from hippostream.schemas import Group

_PAGE = 512
_COSTED_RUNS = 1000


@dataclass(frozen=True)
class EvidenceStore:
    database: Database
    keys: EvidenceKeys
    verdicts: VerdictStore
    tenant: str
    among: Sequence[Position] | None = None
    """If they are given, it is as if there were only these runs. They come newest first."""

    async def latest(self, topics: Collection[str], count: int) -> dict[str, list[Row[Any]]]:
        replies = await self._read(topics, count, self.among, with_rows=True)
        return {topic: _rows(topic, *reply[1:]) for topic, reply in replies.items()}

    async def listed(self, topics: Collection[str], count: int) -> dict[str, Listing]:
        replies = await self._read(topics, count, self.among, with_rows=False)
        return {
            topic: Listing(runs, [*map(Position.parse, positions)])
            for topic, (runs, positions, *_) in replies.items()
        }

    async def rows(self, topic: str, runs: Sequence[tuple[int, str]]) -> list[Row[Any]]:
        replies = await self._read([topic], len(runs), [*map(Position._make, runs)], with_rows=True)
        return _rows(topic, *replies[topic][1:])

    async def retired(self, lesson_ids: Collection[str]) -> set[str]:
        utilities = await self.verdicts.utilities(self.tenant, lesson_ids)
        return {lesson_id for lesson_id, utility in utilities.items() if utility.is_retired}

    async def topics(self, least: int) -> list[tuple[str, str]]:
        """Returns each topic of an error or of a scope that so many runs have, with its scope."""
        members = await self.database.read("ZREVRANGEBYSCORE", self.keys.topics, "+inf", least)
        return [(member[:TOPIC_LENGTH], member[TOPIC_LENGTH:]) for member in members]

    async def commonest_failures(self, tool: str | None, limit: int) -> dict[str, int]:
        """Returns the topics of the kinds of error, each with its count of failed calls."""
        found: dict[str, int] = {}
        for start in range(0, await self.database.read("ZCARD", self.keys.failures), _PAGE):
            stretch = start, start + _PAGE - 1, "WITHSCORES"
            page = await self.database.read("ZREVRANGE", self.keys.failures, *stretch)
            for member, count in zip(page[::2], page[1::2], strict=True):
                if len(found) < limit and tool in (None, member[TOPIC_LENGTH:]):
                    found[member[:TOPIC_LENGTH]] = int(count)
            if len(found) == limit:
                break
        return found

    async def failed_calls(self) -> FailedCalls | None:
        counts = range(MOST_FAILURES_COUNTED + 1)
        sides = [[failed_calls_topic(group, n) for n in counts] for group in get_args(Group)]
        listed = await self.listed([topic for side in sides for topic in side], 0)
        memory, control = ([listed[topic].runs for topic in side] for side in sides)
        return FailedCalls.of(memory, control) if any(memory + control) else None

    async def spending(self) -> tuple[Spending | None, Spending | None]:
        """Returns that of calls, and that of tokens."""
        sides = (await self.latest([*map(cost_topic, get_args(Group))], _COSTED_RUNS)).values()
        calls = ([row.seen.calls for row in side] for side in sides)
        tokens = ([row.seen.tokens for row in side if row.seen.tokens] for side in sides)
        return Spending.of(*calls), Spending.of(*tokens)

    async def _read(
        self,
        topics: Collection[str],
        count: int,
        among: Sequence[Position] | None,
        *,
        with_rows: bool,
    ) -> dict[str, Any]:
        if not topics:
            return {}
        only = [] if among is None else [orjson.dumps([*map(str, among)])]
        arguments: list[bytes | int] = [orjson.dumps(list(topics)), count, int(with_rows), *only]
        [replies] = await self.database.run([RedisCall("evidence/read", self.keys, arguments)])
        return dict(zip(topics, replies, strict=True))


def _rows(
    topic: str, positions: list[str], observations: list[str | None], facts: list[str]
) -> list[Row[Any]]:
    """What format 2 has posted has no observation, and counts only after an upgrade."""
    return [
        Row(source_id, time, parse_facts(its), parse_observation(topic[0], seen))
        for (time, source_id), seen, its in zip(
            map(Position.parse, positions), observations, facts, strict=True
        )
        if seen
    ]
