"""Where a playbook reads evidence: in Redis, or in the process that learns from a file of runs."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

from hippostream.lessons.evidence import Evidence, Row, RunFacts
from hippostream.schemas import Outcome


class Listing(NamedTuple):
    runs: int
    latest: Sequence[tuple[int, str]]
    """The time and the id of each, newest first."""


class EvidenceSource(Protocol):
    async def latest(self, topics: Collection[str], count: int) -> dict[str, list[Row[Any]]]:
        """Returns each topic's latest rows, newest first."""

    async def listed(self, topics: Collection[str], count: int) -> dict[str, Listing]:
        """Returns how many runs have each topic, and the latest of them."""

    async def rows(self, topic: str, runs: Sequence[tuple[int, str]]) -> list[Row[Any]]:
        """Returns the rows of those of these runs that have the topic."""

    async def topics(self, least: int) -> list[tuple[str, str]]:
        """Returns each topic of an error or of a scope that so many runs have, with its scope."""

    async def retired(self, lesson_ids: Collection[str]) -> set[str]:
        """Returns those that feedback has retired."""


class LocalEvidence:
    """Runs are only added, and each is later than the one before."""

    def __init__(self) -> None:
        self._rows: defaultdict[str, dict[str, Row[Any]]] = defaultdict(dict)
        self._subjects: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._time = 0

    def add(
        self, source_id: str, evidence: Evidence, outcome: Outcome = "unknown", scope: str = ""
    ) -> None:
        self._time += 1
        facts = RunFacts(evidence.person, evidence.told, outcome)
        trials = dict.fromkeys(evidence.trial_topics(outcome))
        for topic, seen in (evidence.observations | trials).items():
            self._rows[topic].setdefault(source_id, Row(source_id, self._time, facts, seen))
        for topic in evidence.subjects:
            self._subjects[topic, scope].add(source_id)

    async def latest(self, topics: Collection[str], count: int) -> dict[str, list[Row[Any]]]:
        return {topic: self._latest(topic, count) for topic in topics}

    async def listed(self, topics: Collection[str], count: int) -> dict[str, Listing]:
        return {
            topic: Listing(
                len(self._rows.get(topic, ())), [row.position for row in self._latest(topic, count)]
            )
            for topic in topics
        }

    async def rows(self, topic: str, runs: Sequence[tuple[int, str]]) -> list[Row[Any]]:
        held = self._rows.get(topic, {})
        return [held[source_id] for _, source_id in runs if source_id in held]

    async def topics(self, least: int) -> list[tuple[str, str]]:
        common = (each for each, runs in self._subjects.items() if len(runs) >= least)
        return sorted(common, key=lambda each: (len(self._subjects[each]), each), reverse=True)

    async def retired(self, lesson_ids: Collection[str]) -> set[str]:
        return set()

    def _latest(self, topic: str, count: int) -> list[Row[Any]]:
        return list(islice(reversed(self._rows.get(topic, {}).values()), count))
