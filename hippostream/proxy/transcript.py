"""A run's *transcript*: the messages that are recorded of it, and how they are masked.

Most requests bring the whole transcript. It is kept in Redis only for those that may not: a request
whose history stays upstream, and one of a named run, whose agent may drop or clear older messages.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hippostream.memory.store.side.transcripts import Past
from hippostream.privacy.redaction import KnownSecrets, Redactor
from hippostream.proxy.apis.api import Json, blocks_of
from hippostream.runs.values import objects
from hippostream.schemas.fields import digest
from hippostream.schemas.limits import MAX_STEPS
from hippostream.schemas.wire import check_depth

_STEPS_IN_A_PART = MAX_STEPS * 3 // 4  # a reply may hold more steps than its API shows


@dataclass(eq=False, slots=True)
class TranscriptEntry:
    said: Json
    """The message without what its harness has added."""
    steps: int
    """How many steps it begins, which is none unless it is a reply."""
    exact: str = ""
    masked: tuple[Json, KnownSecrets] | None = None
    """The message as it may be stored, and the secrets that were known when it was masked."""
    id: str = ""
    kept_for: str | None = None
    published_as: str | None = None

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


def masked(
    transcript: list[TranscriptEntry], others: Sequence[TranscriptEntry], redactor: Redactor
) -> list[Json]:
    """An entry is masked again only when it, or one of the others, shows a new secret."""

    def mask(entry: TranscriptEntry, known: KnownSecrets) -> tuple[Json, KnownSecrets]:
        check_depth({"messages": [entry.said]})
        safe = redactor.value(entry.said, counts := Counter[str](), known)
        safe = safe if counts else entry.said
        if entry.masked and entry.masked[0] != safe:
            entry.kept_for = None
            for each in transcript:
                each.published_as = None
        entry.masked = result = safe, known
        return result

    held = [each.masked or mask(each, {}) for each in (*transcript, *others)]
    secrets = {secret: kind for _, known in held for secret, kind in known.items()}
    return [
        safe if known.keys() == secrets.keys() else mask(each, dict(secrets))[0]
        for each, (safe, known) in zip(transcript, held, strict=False)
    ]


def restored(past: Past, run_id: str) -> list[TranscriptEntry]:
    return [
        TranscriptEntry(n.message, n.steps, id=id_, kept_for=run_id)
        for id_, n in past.nodes.items()
    ]


def with_ids(transcript: list[TranscriptEntry]) -> list[TranscriptEntry]:
    """An id stands for an entry and all that came before it."""
    before = ""
    for entry in transcript:
        before = entry.id = entry.id or digest(before, entry.exact)
    return transcript
