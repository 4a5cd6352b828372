"""A source's head: the facts that decide what the memory holds under one id.

Of two facts of one kind the later is kept, so any order of the same changes gives the same head.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, Self, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, Field

from hippostream.memory.model.changes import (
    Arrival,
    Descent,
    Expiry,
    Ruling,
    Source,
    SourceChange,
    Tombstone,
)
from hippostream.memory.model.listing import Label, Position
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.schemas import Outcome, ReceiptStatus
from hippostream.schemas.inputs import is_pseudonym


class Shard(NamedTuple):
    """A tenant's trajectories and its documents are each spread over numbered shards."""

    kind: str
    number: int


class Version(NamedTuple):
    time: int
    content: str
    metadata: str
    logged_at: int


class Until(NamedTuple):
    time: int
    logged_at: int


class Ruled(NamedTuple):
    time: int
    wrong: bool
    logged_at: int


_Fact = TypeVar("_Fact", Until, Ruled)
_FACTS = ("undated", "dated", "retracted", "forgotten", "expired", "ruled")
_NO_OFFSET = -1


class Head(BaseModel):
    model_config = ConfigDict(frozen=True, serialize_by_alias=True)

    undated: Version | None = None
    dated: Version | None = None
    """Kept behind a later undated version too: a retraction may end that one and not this."""
    retracted: Until | None = None
    forgotten: Until | None = None
    """The latest of the retractions that came from forgetting a person."""
    expired: Until | None = None
    ruled: Ruled | None = None

    offsets: dict[str, int] = Field(default_factory=dict)
    """These are the offsets of the two versions' records, each under its field's name."""
    shadowed: int = 0
    """When the latest fact was logged that lost to one logged earlier.

    A removal of the tenant may come between the two, and the loser must then be read again.
    """

    floor: int = 0
    changes: int = 0
    """How often what the shards should hold has changed, since the floor was raised."""
    shards: list[Shard] = Field(default_factory=list, alias="shelves")
    """All that the source has been on, the present one last."""
    settled: bool = True
    """Whether every shard has this revision."""
    has_evidence: bool = Field(default=False, alias="sets_precedent")
    """Whether any version was a run, whose evidence is filed under its version's time."""
    label: Label | None = None
    """It describes the live version."""
    announced: bool = False
    """Whether a receipt has said that this content is indexed."""
    records: dict[str, Source] = Field(default_factory=dict)
    """By content hash, the versions that no shard is known to hold."""

    @property
    def live(self) -> Version | None:
        return self.undated or self.dated

    @property
    def is_empty(self) -> bool:
        return not self._facts and not self.shadowed

    @property
    def is_nameless(self) -> bool:
        """Whether it is kept under its id's alias."""
        return bool(self.forgotten) and not self.live and self.settled

    @property
    def last_logged(self) -> int:
        """No change that it has seen was logged later."""
        return max([self.shadowed, *(fact.logged_at for fact in self._facts)])

    @property
    def revision(self) -> str:
        return f"{self.floor:015d}{self.changes:010d}"

    @property
    def dated_at(self) -> int:
        """The explicit time of the live content, or 0."""
        is_live = self.dated and self.live and self.dated.content == self.live.content
        return self.dated.time if self.dated and is_live else 0

    @property
    def outcome(self) -> Outcome | None:
        """What feedback has set. Like a retraction, it yields to a version dated later."""
        if not self.live or not self.ruled or self.dated_at > self.ruled.time:
            return None
        return "incorrect" if self.ruled.wrong else "correct"

    @property
    def source(self) -> Source | None:
        """What the shards should hold. It needs the records."""
        record = self.records[self.live.content] if self.live else None
        return record.judged(self.outcome) if isinstance(record, StoredTrajectory) else record

    @property
    def lacking(self) -> set[str]:
        """The contents that the head must hold and does not."""
        return self._needed - self.records.keys()

    @property
    def list_entries(self) -> set[str]:
        """Each lacks only the source's id."""
        if not self.live or not self.label:
            return set()
        position = Position(self.live.time, "")
        return {f"{name}{position}" for name in self.label.lists(orjson.loads(self.live.metadata))}

    def ends(self, dated_at: int) -> bool:
        """Whether the version with this explicit time, or 0, is retracted."""
        return self.retracted is not None and dated_at <= self.retracted.time

    def has_spent(self, link: Descent) -> bool:
        """Whether it is forgotten, and the version that made this link to it has gone for good."""
        return bool(self.forgotten) and self.ends(link.until if link.dated else 0)

    def orphaning(self, link: Descent) -> Tombstone | None:
        """What a retraction of this parent means for a child."""
        if not self.retracted or not self.ends(link.dated_at):
            return None
        is_forgotten = self.forgotten and link.dated_at <= self.forgotten.time
        return Tombstone(
            tenant=link.tenant,
            logged_at=min(link.logged_at, self.retracted.logged_at),  # it goes when either does
            source_id=link.child,
            time=link.until,
            forgets=True if is_forgotten or is_pseudonym(link.parent) else None,
        )

    def above(self, floor: int) -> Self:
        """Without what was logged before the tenant's removal."""
        if floor <= self.floor:
            return self
        gone = {f: None for f in _FACTS if (held := getattr(self, f)) and held.logged_at < floor}
        unsettled = {"floor": floor, "changes": 0, "settled": not self.shards}
        shadowed = self.shadowed if self.shadowed >= floor else 0
        return self._with(**gone, **unsettled, shadowed=shadowed)._tidied(self)

    def after(self, change: SourceChange) -> Self:
        if change.logged_at < self.floor:
            return self
        head = self._with(**self._facts_after(change))._without_the_ended()
        head = head._noting_losers([change.logged_at, *(fact.logged_at for fact in self._facts)])
        if head._wanted != self._wanted:
            head = head._with(changes=self.changes + 1, settled=False)
        return head._tidied(self)

    def holding(self, content: str, record: Source) -> Self:
        return self._with(records={**self.records, content: record})

    def assigned(self, source: Source, shard: int) -> Self:
        chosen = Shard(source.kind, shard)
        shards = [*(each for each in self.shards if each != chosen), chosen]
        return self._with(shards=shards, label=Label.of(source))

    def as_settled(self) -> Self:
        return self._with(settled=True)._tidied(self)

    def as_announced(self) -> Self:
        return self._with(announced=True)

    def status_of(self, change: SourceChange, before: "Head") -> ReceiptStatus:
        """What became of a change that took `before` to this head."""
        if change.logged_at < self.floor:
            return "retracted"
        match change:
            case Arrival() if self.ends(change.time if change.dated else 0):
                return "retracted"
            case Arrival() if self.live and self.live.content == change.content_hash:
                return "duplicate" if self.announced else "indexed"
            case Ruling() if self.ruled and self.ruled.wrong != change.correct:
                if self.live and not self.outcome:
                    return "superseded"
                is_repeat = before.ruled and before.ruled.wrong == self.ruled.wrong
                return "duplicate" if is_repeat else "applied"
            case Tombstone() if not self.live:
                return "retracted"
            case Expiry():
                return "applied"
        return "superseded"

    def as_changes(self, tenant: str, source_id: str) -> Iterator[SourceChange]:
        """Yields the changes that would make this head. Its records must have been read."""
        named: dict[str, Any] = {"tenant": tenant, "source_id": source_id}
        if self.forgotten:
            yield Tombstone(**named, **self.forgotten._asdict(), forgets=True)
        if self.retracted and self.retracted != self.forgotten:
            yield Tombstone(**named, **self.retracted._asdict())
        if self.expired:
            yield Expiry(**named, **self.expired._asdict())
        if self.ruled:
            time, wrong, logged_at = self.ruled
            yield Ruling(**named, logged_at=logged_at, time=time, correct=not wrong)
        for fact in ("dated", "undated"):
            if not (version := getattr(self, fact)):
                continue
            record = self.records[version.content]
            record = record.judged(None) if isinstance(record, StoredTrajectory) else record
            yield Arrival(
                tenant=tenant,
                logged_at=version.logged_at,
                source=record.model_copy(update={"metadata": orjson.loads(version.metadata)}),
                content_hash=version.content,
                time=version.time,
                dated=fact == "dated",
                offset=self.offsets.get(fact),
            )

    def _facts_after(self, change: SourceChange) -> dict[str, Any]:
        time, logged_at = change.time, change.logged_at
        match change:
            case Tombstone():
                facts = ("retracted", "forgotten") if change.forgets else ("retracted",)
                return {f: _greater(getattr(self, f), Until(time, logged_at)) for f in facts}
            case Expiry():
                return {"expired": _greater(self.expired, Until(time, logged_at))}
            case Ruling():
                return {"ruled": _greater(self.ruled, Ruled(time, not change.correct, logged_at))}
        metadata = orjson.dumps(change.source.metadata, option=orjson.OPT_SORT_KEYS).decode()
        version = Version(time, change.content_hash, metadata, logged_at)
        fact = "dated" if change.dated else "undated"
        record = change.source.model_copy(update={"metadata": None})
        offsets = {name: offset for name, offset in self.offsets.items() if name != fact}
        offsets |= {} if change.offset is None else {fact: change.offset}
        placed: dict[str, Any] = {fact: version, "offsets": offsets}
        wins = not getattr(self, fact) or self._rank(fact) < self._with(**placed)._rank(fact)
        return {
            **(placed if wins else {}),
            "has_evidence": self.has_evidence
            or (isinstance(record, StoredTrajectory) and record.has_evidence),
            "records": {change.content_hash: record, **self.records},
        }

    def _without_the_ended(self) -> Self:
        undated, dated = (
            version
            if version and not (self.expired and version.time <= self.expired.time)
            else None
            for version in (self.undated, self.dated)
        )
        if self.retracted or (undated and dated and self._rank("undated") <= self._rank("dated")):
            undated = None
        return self._with(undated=undated, dated=None if dated and self.ends(dated.time) else dated)

    def _rank(self, fact: str) -> tuple[int, int, Version]:
        version: Version = getattr(self, fact)
        return version.time, self.offsets.get(fact, _NO_OFFSET), version

    def _noting_losers(self, seen: list[int]) -> Self:
        """`seen` has the times at which the facts were logged that it had or was offered."""
        kept = [fact.logged_at for fact in self._facts]
        latest = max(Counter(seen) - Counter(kept), default=0)
        is_shadowed = latest > max(min(kept, default=latest), self.shadowed)
        return self._with(shadowed=latest) if is_shadowed else self

    @property
    def _facts(self) -> list[Version | Until | Ruled]:
        return [held for fact in _FACTS if (held := getattr(self, fact))]

    def _tidied(self, before: "Head") -> Self:
        return self._with(
            records={content: r for content, r in self.records.items() if content in self._needed},
            offsets={fact: at for fact, at in self.offsets.items() if getattr(self, fact)},
            label=self.label if self.live else None,
            announced=self.announced and self._wanted[0] == before._wanted[0],
        )

    @property
    def _wanted(self) -> tuple[str | None, Outcome | None, tuple[int, str] | None]:
        if not (live := self.live):
            return None, None, None
        return (
            live.content,
            self.outcome,
            (live.time, live.metadata) if self.has_evidence else None,
        )

    @property
    def _needed(self) -> set[str]:
        contents = {version.content for version in (self.undated, self.dated) if version}
        return contents - {self._wanted[0]} if self.settled else contents

    def _with(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


def _greater(held: _Fact | None, offered: _Fact) -> _Fact:
    return offered if held is None or held < offered else held
