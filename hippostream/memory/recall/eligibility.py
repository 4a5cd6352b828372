"""Which of a tenant's sources one recall may draw on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import orjson

from hippostream.memory.model.changes import END_OF_TIME
from hippostream.memory.model.head import Head, Version
from hippostream.memory.model.item import Item
from hippostream.memory.model.listing import Position, SourceFilter
from hippostream.memory.model.trajectory import HeldTrajectory, StoredTrajectory
from hippostream.memory.store.steps import StepReader
from hippostream.memory.store.store import Store
from hippostream.schemas.fields import epoch_ms
from hippostream.schemas.inputs import RecallOptions, SourceKind, is_pseudonym, pseudonym_of
from hippostream.schemas.limits import MAX_RECALLED

T = TypeVar("T", bound=Item)

MOST_SEARCHED_EXACTLY = 500
"""So many sources that pass a filter are searched exactly, as an index may find none of them."""

_MOST_READS = 16
_WIDENING = 4


@dataclass(frozen=True)
class Reader:
    """A model that works for one data subject, or for nobody known. It sees no one else's data."""

    data_subject: str | None = None

    def may_see(self, tenant: str, source: StoredTrajectory) -> bool:
        """A run with no data subject is hidden too, as its results may hold anybody's data."""
        if source.data_subject:
            return source.data_subject == self.data_subject
        drawn_on = source.learned_from.sources if source.learned_from else ()
        own = self.data_subject and pseudonym_of(tenant, self.data_subject)
        return not source.turns and all(name == own for name in filter(is_pseudonym, drawn_on))


class OptionsWithReader(RecallOptions):
    """The reader is set by our own code, so it is no part of what a request may say."""

    reader: Reader | None = None


@dataclass(frozen=True)
class Filter:
    where: dict[str, Any] = field(default_factory=dict)
    data_subject: str | None = None
    since: int = 0
    until: int = END_OF_TIME
    reader: Reader | None = None

    @classmethod
    def of(cls, options: RecallOptions) -> Self:
        since = epoch_ms(options.since) if options.since else 0
        until = epoch_ms(options.until) if options.until else END_OF_TIME
        reader = options.reader if isinstance(options, OptionsWithReader) else None
        return cls(options.where or {}, options.data_subject, since, until, reader)

    def __bool__(self) -> bool:
        return self != EVERYTHING


EVERYTHING = Filter()


class Newest(NamedTuple):
    positions: list[Position]
    are_all: bool

    @property
    def ids(self) -> list[str]:
        return [position.id for position in self.positions]


class EligibleSources:
    """The sources that pass a filter. It caches what it reads, so each recall needs a new one."""

    def __init__(self, store: Store, tenant: str, only: Filter = EVERYTHING) -> None:
        self.tenant = tenant
        self.is_filtered = bool(only)
        self._store = store
        self._only = only
        self._listed = SourceFilter(data_subject=only.data_subject, where=only.where)
        self._versions: dict[str, Version | None] = {}
        self._newest: dict[SourceKind, Newest] = {}
        self._read: dict[str, HeldTrajectory] = {}

    @cached_property
    def steps(self) -> StepReader:
        return self._store.steps(self.tenant)

    async def versions(self, source_ids: Iterable[str]) -> dict[str, Version]:
        """Returns the versions of those of these sources that are live and pass the filter."""
        source_ids = set(source_ids)
        heads = await self._store.heads.get(self.tenant, source_ids - self._versions.keys())
        self._versions |= {id_: h.live if self._admits(h) else None for id_, h in heads.items()}
        return {id_: version for id_ in source_ids if (version := self._versions[id_])}

    async def dated(self, items: Sequence[T]) -> list[T]:
        """Returns the items whose sources are eligible, each with its source's version."""
        versions = await self.versions(item.source_id for item in items)
        return [replace(i, version=versions[i.source_id]) for i in items if i.source_id in versions]

    def shows(self, source: StoredTrajectory) -> bool:
        """Checks what a head cannot tell: whether a trajectory may be put before the reader."""
        return not self._only.reader or self._only.reader.may_see(self.tenant, source)

    async def maybe_shown(self) -> list[str]:
        """Returns the newest trajectories, without those whose heads hide them from the reader."""
        source_ids = (await self.newest("trajectory")).ids
        admitted = await self.versions(source_ids) if self._only.reader else set(source_ids)
        return [id_ for id_ in source_ids if id_ in admitted]

    async def shown(self, source_ids: set[str]) -> dict[str, HeldTrajectory]:
        """Returns those that the reader may see. None is read twice, as a run may be large."""
        self._read |= await self.steps.sources(list(source_ids - self._read.keys()))
        return {id_: s for id_ in source_ids if (s := self._read.get(id_)) and self.shows(s)}

    def widened(self, count: int) -> int:
        """How many to ask an index for, of which most may fail the filter."""
        return min(count * _WIDENING, MAX_RECALLED) if self.is_filtered else count

    async def newest(self, kind: SourceKind) -> Newest:
        """Returns the newest sources of this kind that pass the filter."""
        if kind not in self._newest:
            listed, reader = replace(self._listed, kind=kind), self._only.reader
            newest = await self._read_newest(listed)
            if reader and reader.data_subject and not newest.are_all:  # theirs may be older
                own = await self._read_newest(replace(listed, data_subject=reader.data_subject))
                newest = Newest(sorted({*newest.positions, *own.positions}, reverse=True), False)
            self._newest[kind] = newest
        return self._newest[kind]

    async def _read_newest(self, listed: SourceFilter) -> Newest:
        found: list[Position] = []
        below: Position | None = Position(min(self._only.until + 1, END_OF_TIME), "")
        for _ in range(_MOST_READS):
            wanted = MOST_SEARCHED_EXACTLY - len(found)
            positions, below = await self._store.heads.listed(self.tenant, listed, below, wanted)
            found += [each for each in positions if each.time >= self._only.since]
            if not below or below.time < self._only.since:  # format 1 has no lists
                return Newest(found, are_all=not self._store.generation.is_of_format_1)
            if len(found) == MOST_SEARCHED_EXACTLY:
                break
        return Newest(found, are_all=False)

    def _admits(self, head: Head) -> bool:
        if not head.live or not self.is_filtered:
            return True
        reader = self._only.reader
        if reader and head.label and not head.label.is_open_to(reader.data_subject):
            return False
        return (
            self._only.since <= head.live.time <= self._only.until
            and self._listed.admits_owner(head.label)
            and self._listed.admits_metadata(orjson.loads(head.live.metadata))
        )
