"""A run's *transcript*: the messages that are recorded of it.

Most requests bring the whole transcript. It is kept in Redis only for those that may not: a request
whose history stays upstream, and one of a named run, whose agent may drop or clear older messages.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from hippostream.memory.store.side.transcripts import Past
from hippostream.proxy.apis.api import Json, blocks_of
from hippostream.runs.values import as_text, bounded, objects, parsed
from hippostream.schemas.fields import digest
from hippostream.schemas.limits import MAX_NAME_LENGTH, MAX_STEPS

LONGEST_TEXT = 16_000  # more than a step keeps, and far less than a screenshot

_STEPS_IN_A_PART = MAX_STEPS * 3 // 4  # a reply may hold more steps than its API shows


@dataclass(eq=False, slots=True)
class TranscriptEntry:
    said: Json
    """The message without what its harness has added."""
    steps: int
    """How many steps it begins, which is none unless it is a reply."""
    exact: str = ""
    seen_as: Sequence[str] = ()
    """If it can hold advice: a hash of its own marks, and the fingerprint that it first had."""
    id: str = ""
    kept_for: str | None = None

    @property
    def is_typed(self) -> bool:
        kinds = (block.get("type") for block in objects(blocks_of(self.said.get("content"))))
        return self.said.get("role") == "user" and any(kind != "tool_result" for kind in kinds)


def in_parts(transcript: list[TranscriptEntry]) -> list[list[TranscriptEntry]]:
    """Cuts a run that has too many steps for one trajectory. Each part opens with the request."""
    if sum(entry.steps for entry in transcript) <= _STEPS_IN_A_PART:
        return [transcript]
    first = next(number for number, entry in enumerate(transcript) if entry.steps)
    parts, steps = [transcript[:first]], 0
    for entry in transcript[first:]:
        if entry.steps and steps >= _STEPS_IN_A_PART and not parts[-1][-1].steps:
            parts.append(transcript[:first])
            steps = 0
        parts[-1].append(entry)
        steps += entry.steps
    return parts


def only_reply(transcript: list[TranscriptEntry]) -> TranscriptEntry | None:
    """Returns the last entry of the first reply, if there has been no second."""
    replies = (
        [*entries] for is_one, entries in groupby(transcript, lambda e: e.steps > 0) if is_one
    )
    first = next(replies, None)
    return first[-1] if first and not next(replies, None) else None


def id_of_part(run_id: str, part: object) -> str:
    stem = run_id if len(run_id) < MAX_NAME_LENGTH - 20 else digest(run_id)
    return f"{stem}/{part}"


def shortened(value: Any, longest: int, name: str = "") -> Any:
    """Cuts each long text. A call's arguments stay JSON."""
    if isinstance(value, dict):
        return {name: shortened(each, longest, name) for name, each in value.items()}
    if isinstance(value, list):
        return [shortened(each, longest) for each in value]
    if not isinstance(value, str) or len(value) <= longest:
        return value
    if name == "arguments" and isinstance(arguments := parsed(value), dict):
        return as_text(shortened(arguments, longest))
    return bounded(value, longest)


def restored(past: Past, run_id: str) -> list[TranscriptEntry]:
    return [
        TranscriptEntry(n.message, n.steps, seen_as=n.seen_as, id=id_, kept_for=run_id)
        for id_, n in past.nodes.items()
    ]


def with_ids(transcript: list[TranscriptEntry]) -> list[TranscriptEntry]:
    """An id stands for an entry and all that came before it."""
    before = ""
    for entry in transcript:
        before = entry.id = entry.id or digest(before, entry.exact)
    return transcript
