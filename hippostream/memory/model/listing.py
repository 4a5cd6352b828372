"""The lists that a source is on. Each is in the order of time, and has a hash for its name.

A list holds the sources of one *standing*, which is a trajectory's outcome or else "document": all
of them, or those of one data subject, or those with one value in their metadata.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self, get_args

import orjson

from hippostream.memory.model.changes import Source
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.schemas import Outcome
from hippostream.schemas.fields import digest
from hippostream.schemas.inputs import SourceKind

MAX_LISTED_KEYS = 100

Standing = Outcome | Literal["document"]

_MOST_MEMBERS = 32
_NAME_LENGTH = 16
_TITLE_LENGTH = 200
_TIME_LENGTH = 15


class Position(NamedTuple):
    """An entry's position on a list."""

    time: int
    id: str

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(int(text[:_TIME_LENGTH]), text[_TIME_LENGTH:])

    def __str__(self) -> str:
        return f"{self.time:0{_TIME_LENGTH}d}{self.id}"


class Stretch(NamedTuple):
    """A part of a list, newest first."""

    positions: list[Position]
    end: Position | None
    """The list goes on below this. None if it has ended."""


class Label(NamedTuple):
    """What a head must know of its source's content, to keep it on the right lists."""

    standing: Standing
    data_subject: str | None
    """It is stored as a hash."""

    @classmethod
    def of(cls, source: Source) -> Self:
        standing: Standing = source.outcome if isinstance(source, StoredTrajectory) else "document"
        return cls(standing, source.data_subject and _name(source.data_subject))

    def is_open_to(self, data_subject: str | None) -> bool:
        """Whether the source is this person's, or nobody's."""
        return self.data_subject in (None, data_subject and _name(data_subject))

    def lists(self, metadata: dict[str, Any] | None) -> list[str]:
        listed = sorted((metadata or {}).items())[:MAX_LISTED_KEYS]
        values = [(key, text) for key, value in listed for text in _texts(value, _MOST_MEMBERS)]
        owner = [(self.data_subject,)] if self.data_subject else []
        return [_name(self.standing, *facet) for facet in ((), *values, *owner)]


@dataclass(frozen=True)
class SourceFilter:
    kind: SourceKind | None = None
    outcome: Outcome | None = None
    data_subject: str | None = None
    where: dict[str, Any] = field(default_factory=dict)

    def conditions(self) -> list[list[str]]:
        """A source passes if, for each of these, it is on one of the lists."""
        choices: list[list[tuple[str, ...]]] = [
            [(key, _as_text(each)) for each in _values(wanted)]
            for key, wanted in self.where.items()
        ]
        if self.data_subject:
            choices.insert(0, [(_name(self.data_subject),)])
        return [
            [_name(standing, *facet) for facet in facets for standing in self._standings]
            for facets in choices or [[()]]
        ]

    def admits_owner(self, label: Label | None) -> bool:
        owner = label.data_subject if label else None
        return not self.data_subject or owner == _name(self.data_subject)

    def admits_metadata(self, metadata: dict[str, Any] | None) -> bool:
        held = metadata or {}
        return all(
            key in held and not _texts(held[key]).isdisjoint(map(_as_text, _values(wanted)))
            for key, wanted in self.where.items()
        )

    @property
    def _standings(self) -> list[Standing]:
        outcomes = [self.outcome] if self.outcome else list(get_args(Outcome))
        of_trajectories: list[Standing] = [] if self.kind == "document" else [*outcomes]
        has_documents = self.kind != "trajectory" and not self.outcome
        return [*of_trajectories, "document"] if has_documents else of_trajectories


def title_of(text: str) -> str:
    """Returns the start of a text, on one line."""
    line = " ".join(text.split(maxsplit=_TITLE_LENGTH))
    return line if len(line) <= _TITLE_LENGTH else f"{line[: _TITLE_LENGTH - 1]}…"


def _texts(held: object, most_members: int | None = None) -> set[str]:
    """A list, such as one of tags, is also matched by each of its members."""
    return {_as_text(held), *map(_as_text, _values(held)[:most_members])}


def _values(wanted: object) -> list[object]:
    return wanted if isinstance(wanted, list) else [wanted]


def _name(*parts: str) -> str:
    return digest(*parts)[:_NAME_LENGTH]


def _as_text(value: object) -> str:
    """A URL and a command line have only text, in which 4 and "4" are the same."""
    if isinstance(value, str):
        return value
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
