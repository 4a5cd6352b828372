"""Every way in which the memory can change. Each is idempotent, and their order does not matter.

The journal and exports hold these as JSON, so a field may be added and none may change.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from hippostream.memory.model.document import StoredDocument
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.schemas import Document, Group, Retraction, RunPiece, Trajectory
from hippostream.schemas.fields import ItemId, Milliseconds, Name, digest, epoch_ms
from hippostream.schemas.inputs import Event
from hippostream.schemas.lessons import LessonState, When
from hippostream.schemas.pieces import PieceFields

Source = StoredTrajectory | StoredDocument

END_OF_TIME = 10**15 - 1


class _Change(BaseModel):
    model_config = ConfigDict(frozen=True)

    tenant: Name
    logged_at: Milliseconds
    """When its cause reached the log. A tenant's removal takes all that came before."""


class Arrival(_Change):
    """One version of a source."""

    type: Literal["source"] = "source"
    source: Source
    content_hash: str
    time: Milliseconds
    dated: bool
    """Whether the time is an explicit `updated_at`, which alone can outlive a retraction."""
    offset: int | None = None
    """The record's offset decides between versions of one time. Format 1 went by the hash."""
    begun_at: Milliseconds | None = None
    """The earliest time at which its event says that its content existed."""

    @property
    def source_id(self) -> str:
        return self.source.id


class Piece(_Change, PieceFields):
    """New messages of a run. A removal of its tenant takes the whole line that it is part of."""

    type: Literal["piece"] = "piece"
    source_id: Name
    time: Milliseconds
    data_subject: Name | None = None
    metadata: dict[str, Any] | None = None


class Tombstone(_Change):
    """Ends a source's undated versions for good, and its dated ones up to a time."""

    type: Literal["tombstone"] = "tombstone"
    source_id: Name
    time: Milliseconds
    forgets: Literal[True] | None = None
    """The source was a forgotten person's, so its head is kept under an alias."""


class Expiry(_Change):
    """Ends a source's versions up to a time. Any later one is taken as usual."""

    type: Literal["expiry"] = "expiry"
    source_id: Name
    time: Milliseconds


class Ruling(_Change):
    """Sets a trajectory's outcome."""

    type: Literal["ruling"] = "ruling"
    source_id: Name
    time: Milliseconds
    correct: bool


class Verdict(_Change):
    """Credits or debits the items that a problem's answer drew on."""

    type: Literal["verdict"] = "verdict"
    problem_id: Name
    time: Milliseconds
    correct: bool
    items: list[ItemId]
    answer: str | None = None
    """The fingerprint of the answer that was judged, as a problem may get another."""
    group: Group | None = None
    lesson: Name | None = None
    """The id of the trajectory that is learned if the answer is correct, under its stored name."""
    owner: Name | None = None
    """The pseudonym of the data subject whose problem or run it was."""


class Pardon(_Change):
    """The verdicts up to a time no longer count for an item."""

    type: Literal["pardon"] = "pardon"
    item_id: ItemId
    time: Milliseconds


class Muting(_Change):
    """Keeps an item or a tool out of advice, or lets it in again. The latest holds."""

    type: Literal["muting"] = "muting"
    target: Name
    """An item's id, or a tool's name."""
    time: Milliseconds
    muted: bool


class Revision(_Change):
    """Sets those fields of a rule, or of a learned lesson, that it has."""

    type: Literal["revision"] = "revision"
    lesson_id: ItemId
    time: Milliseconds
    text: str | None = None
    scope: str | None = None
    when: When | None = None
    state: LessonState | None = None
    on_trial: bool | None = None
    is_proposal: Literal[True] | None = None
    source_ids: list[Name] | None = None
    owner: Name | None = None
    """The pseudonym of the data subject with whom it is forgotten."""


class Descent(_Change):
    """A trajectory was learned from a source, or a source holds a data subject's data.

    A data subject is a parent under their pseudonym, so forgetting them is a tombstone on that.
    """

    type: Literal["descent"] = "descent"
    parent: Name
    child: Name
    dated_at: Milliseconds
    """The `updated_at` of the parent's version, or 0. A tombstone from then on ends the child.

    For a data subject, the time at which the child was begun, or else reached the log.
    """
    until: Milliseconds = END_OF_TIME
    """The child's dated versions end up to this time."""
    dated: bool = False
    """Whether that time is the `updated_at` of the version that made the link."""


class Removal(_Change):
    """Removes a whole tenant."""

    type: Literal["removal"] = "removal"


class Exclusion(_Change):
    """A record was refused for the state that the memory was in, so a replay must skip it."""

    type: Literal["exclusion"] = "exclusion"
    record: str


class Format1Offsets(_Change):
    """Format 1 has applied the records below these offsets, and what won among them stays."""

    type: Literal["watershed"] = "watershed"
    offsets: dict[str, int]


SourceChange = Arrival | Tombstone | Expiry | Ruling
Opinion = Verdict | Pardon | Muting | Revision
Change = SourceChange | Piece | Opinion | Descent | Removal | Exclusion | Format1Offsets

_ADAPTER: TypeAdapter[Change] = TypeAdapter(Annotated[Change, Field(discriminator="type")])


def parse_change(text: str | bytes) -> Change:
    return _ADAPTER.validate_json(text)


def dump_change(change: Change) -> bytes:
    return _ADAPTER.dump_json(change, exclude_none=True)


def time_of(event: Event, logged_at: int) -> int:
    return epoch_ms(event.updated_at) if event.updated_at else logged_at


def arrival_of(
    event: Trajectory | Document,
    logged_at: int,
    masked: Trajectory | Document | None = None,
    failure_pattern: str | None = None,
    offset: int | None = None,
) -> Arrival:
    """The id and the version are those of the event as it came, whatever is masked in it."""
    kept = (masked or event).model_copy(update={"id": event.source_id})
    time = time_of(event, logged_at)
    if isinstance(event, Trajectory) and event.learned_from:
        time = time if event.verified_at is None else event.verified_at
        logged_at = min(logged_at, event.learned_from.asked_at)
    about: list[object] = [event.data_subject, None]
    if isinstance(event, Trajectory):
        about[1:] = event.group, *filter(None, [event.tools, event.told, event.tokens_in_trial])
    return Arrival(
        tenant=event.tenant,
        logged_at=logged_at,
        source=StoredTrajectory.of(kept, failure_pattern)
        if isinstance(kept, Trajectory)
        else StoredDocument.of(kept),
        content_hash=digest(event.content_hash, *about) if any(about) else event.content_hash,
        time=time,
        dated=event.updated_at is not None,
        offset=offset,
        begun_at=event.existed_at,
    )


def piece_of(event: RunPiece, time: int) -> Piece:
    fields = {name: value for name, value in event if name in Piece.model_fields}
    return Piece(**fields, source_id=event.id, time=time, logged_at=min(event.opened_at, time))


def change_of(retraction: Retraction, logged_at: int) -> Tombstone | Removal:
    tenant, source_id = retraction.tenant, retraction.source_id
    if not source_id and (pseudonym := retraction.pseudonym):
        return Tombstone(tenant=tenant, logged_at=logged_at, source_id=pseudonym, time=logged_at)
    if not source_id:
        return Removal(tenant=tenant, logged_at=logged_at)
    time = time_of(retraction, logged_at)
    return Tombstone(tenant=tenant, logged_at=logged_at, source_id=source_id, time=time)
