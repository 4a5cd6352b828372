"""The event by which a run grows in the log. It holds only what is new."""

from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from hippostream.schemas.fields import ItemId, Milliseconds, Name, Scope, Tools
from hippostream.schemas.inputs import Event, Group, RunUsage, Trajectory
from hippostream.schemas.limits import MAX_STEPS


class PieceFields(BaseModel):
    """What a piece says of its run, in the log and in the memory alike."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    run_piece: ItemId
    """Names the piece among those of its run."""
    after: ItemId | None = None
    """The piece that it goes on from. A first piece has none."""
    opened_at: Milliseconds
    """When the first piece of its line was made."""
    rank: int = Field(default=0, ge=0, lt=10**15)
    """The stored run is the line of pieces that ends in the highest, and of those the latest."""
    said: list[Any] = Field(default_factory=list)
    """The new messages."""
    goes_on: bool = False
    """Says that more is expected soon, so that the run need not be stored yet."""
    erases_until: Milliseconds | None = None
    """The lines that were opened by then are deleted, because they hold a secret."""
    prompt_words: str | None = None
    """The words that the new messages share with the system prompt, which is not recorded."""
    tools: Tools | None = None
    """Like `scope`, `group`, `told` and `metadata`, they hold until a later piece states others."""
    scope: Scope = ""
    group: Group | None = None
    usage: RunUsage | None = None
    """That of the whole run so far."""
    told: dict[ItemId, int] | None = Field(default=None, max_length=MAX_STEPS)
    """The lessons that the run was told, each with the steps before that."""
    begun_at: Milliseconds | None = None
    """When the run was begun. If its data subject was forgotten since, it stays out."""


class RunPiece(Event, PieceFields):
    """New messages of a run that is under way. The pieces of one id are stored as one run."""

    kind = Trajectory.kind

    id: Name
    """The run's id."""

    @property
    def source_id(self) -> str:
        return self.id

    @property
    def existed_at(self) -> int:
        return self.opened_at if self.begun_at is None else min(self.begun_at, self.opened_at)


class TimedPiece(NamedTuple):
    piece: RunPiece
    time: int
    """That of its record."""
