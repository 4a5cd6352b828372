"""A run's evidence as JSON, and the topics by which the trial counts what runs cost."""

from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from pydantic import TypeAdapter

from hippostream.lessons.evidence import (
    TOPIC_LENGTH,
    Episode,
    Evidence,
    Family,
    JobUsage,
    Observation,
    RunFacts,
    Summary,
    topic,
)
from hippostream.schemas import Group
from hippostream.schemas.fields import digest

MOST_FAILURES_COUNTED = 20
"""The trial counts no more in one run, so that a run stuck in a loop cannot outweigh others."""


class Cost(NamedTuple):
    """What a run on either side of the trial has used."""

    calls: int
    tokens: int | None


_EVIDENCE, _FACTS, _EPISODE = TypeAdapter(Evidence), TypeAdapter(RunFacts), TypeAdapter(Episode)
_OBSERVATIONS: dict[str, TypeAdapter[Any]] = {
    Family.RUN: TypeAdapter(Summary),
    Family.COUNT: TypeAdapter(Cost),
    Family.CALL: TypeAdapter(JobUsage),
    Family.ERROR: _EPISODE,
    Family.KIND: _EPISODE,
}


def dumped(value: Evidence | RunFacts | Observation | Cost) -> str:
    """Sets are sorted, so that the same run is always stored as the same text."""
    return orjson.dumps(value, default=_as_list).decode()


def parse_evidence(text: str) -> Evidence:
    return _EVIDENCE.validate_json(text)


@lru_cache(4096)
def parse_facts(text: str) -> RunFacts:
    return _FACTS.validate_json(text)


@lru_cache(4096)
def parse_observation(family: str, text: str) -> Observation:
    """The same few are read for request after request."""
    return _OBSERVATIONS[family].validate_json(text)  # type: ignore[no-any-return]


def failed_calls_topic(group: Group, failed_calls: int) -> str:
    return digest("trial", group, min(failed_calls, MOST_FAILURES_COUNTED))[:TOPIC_LENGTH]


def cost_topic(group: Group) -> str:
    return topic(Family.COUNT, "cost", group)


def _as_list(value: Any) -> list[Any]:
    return sorted(value) if isinstance(value, frozenset) else list(value)
