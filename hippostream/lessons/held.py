"""Keeps evidence that has been read, and the lessons drawn from it, until their topics change."""

from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

from hippostream.lessons.agreement import Policy
from hippostream.lessons.asker import Answers, Asker
from hippostream.lessons.evidence import Row
from hippostream.lessons.source import EvidenceSource, Listing
from hippostream.lessons.weights import FEW_RUNS

T = TypeVar("T")

VERDICTS = "verdicts"
"""Feedback changes as if it were a topic."""

_MOST_VARIANTS = 4


class _Drawn(NamedTuple):
    lessons: Any
    answers: Answers
    topics: set[str]
    decisive_runs: set[str]


class Holdings:
    """Those of one tenant, which its requests share."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.size = 1 + len(policy.written)
        """It counts rows and lessons, also those that have been dropped since."""
        self.drops = 0
        """What was being read during a drop may be older than that, and is not kept."""
        self.read: defaultdict[str, dict[Hashable, Any]] = defaultdict(dict)
        self.drawn: dict[Hashable, deque[_Drawn]] = {}

    def drop(self, topics: set[str]) -> None:
        self.drops += 1
        for topic in topics:
            self.read.pop(topic, None)
        for key, variants in list(self.drawn.items()):
            if not all(topics.isdisjoint(each.topics) for each in variants):
                del self.drawn[key]


@dataclass
class HeldEvidence:
    """It reads from its source only what is not held, and notes what it was asked for."""

    source: EvidenceSource
    holdings: Holdings
    drops: int
    """Those of the holdings when the request began."""
    _topics: set[str] = field(default_factory=set)
    _decisive_runs: set[str] = field(default_factory=set)

    async def latest(self, topics: Collection[str], count: int) -> dict[str, list[Row[Any]]]:
        read = partial(self.source.latest, count=count)
        found = await self._held({each: (each, ("latest", count)) for each in topics}, read)
        few = (rows for rows in found.values() if len(rows) <= FEW_RUNS)
        self._decisive_runs.update(row.source_id for rows in few for row in rows)
        return found

    async def listed(self, topics: Collection[str], count: int) -> dict[str, Listing]:
        read = partial(self.source.listed, count=count)
        return await self._held({each: (each, ("listed", count)) for each in topics}, read)

    async def rows(self, topic: str, runs: Sequence[tuple[int, str]]) -> list[Row[Any]]:
        async def read(missing: list[tuple[int, str]]) -> dict[tuple[int, str], list[Row[Any]]]:
            rows = await self.source.rows(topic, missing)
            return {run: [row for row in rows if row.source_id == run[1]] for run in missing}

        found = await self._held({run: (topic, run) for run in runs}, read)
        return [row for run in runs for row in found[run]]

    async def retired(self, lesson_ids: Collection[str]) -> set[str]:
        async def read(missing: list[str]) -> dict[str, bool]:
            retired = await self.source.retired(missing)
            return {id_: id_ in retired for id_ in missing}

        found = await self._held({id_: (VERDICTS, id_) for id_ in lesson_ids}, read)
        return {id_ for id_, is_retired in found.items() if is_retired}

    async def topics(self, least: int) -> list[tuple[str, str]]:
        return await self.source.topics(least)

    async def drawn(
        self,
        key: Hashable,
        asker: Asker,
        own_run: str | None,
        draw: Callable[["HeldEvidence", Asker], Awaitable[T]],
    ) -> T:
        """Lessons that were drawn for one run serve any other that they would be the same for."""
        for held in self.holdings.drawn.get(key, ()):
            if own_run not in held.decisive_runs and asker.answers_alike(held.answers):
                return held.lessons  # type: ignore[no-any-return]
        evidence, asker = HeldEvidence(self.source, self.holdings, self.drops), asker.afresh()
        lessons = await draw(evidence, asker)
        if self._is_current and own_run not in evidence._decisive_runs:
            drawn = _Drawn(lessons, asker.answers, evidence._topics, evidence._decisive_runs)
            self.holdings.drawn.setdefault(key, deque(maxlen=_MOST_VARIANTS)).appendleft(drawn)
            self.holdings.size += 1
        return lessons

    @property
    def _is_current(self) -> bool:
        return self.drops == self.holdings.drops

    async def _held(
        self,
        wanted: Mapping[Any, tuple[str, Hashable]],
        read: Callable[[list[Any]], Awaitable[Mapping[Any, T]]],
    ) -> dict[Any, T]:
        """`wanted` gives for each thing its topic, and the name under which it is held there."""
        held = self.holdings.read
        self._topics.update(topic for topic, _ in wanted.values())
        found = {
            thing: held[topic][name]
            for thing, (topic, name) in wanted.items()
            if name in held.get(topic, ())
        }
        if missing := [thing for thing in wanted if thing not in found]:
            found |= await read(missing)
        for thing in missing if self._is_current else ():
            topic, name = wanted[thing]
            held[topic][name] = value = found[thing]
            self.holdings.size += 1 + (len(value) if isinstance(value, list) else 0)
        return {thing: found[thing] for thing in wanted}
