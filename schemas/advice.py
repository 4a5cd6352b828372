"""A request for advice, the advice, and the failures that it is drawn from."""

from typing import Any, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from hippostream.schemas.fields import Name, Scope, Time
from hippostream.schemas.filters import Where
from hippostream.schemas.inputs import Event, Group
from hippostream.schemas.limits import MAX_ADVICE_CHARS, MAX_TOOLS
from hippostream.schemas.outputs import Output

DEFAULT_MAX_CHARS = 800

Trigger = Literal["start", "failure", "before_call", "repetition"]


class AdviceRequest(Event):
    """A run so far."""

    id: SkipJsonSchema[Name | None] = None
    metadata: SkipJsonSchema[dict[str, Any] | None] = None
    updated_at: SkipJsonSchema[Time | None] = None
    messages: list[Any]
    """In any form that a trajectory takes."""
    run_id: Name | None = None
    """Names the run, so that it is told nothing twice and feedback on it reaches the advice."""
    tools: list[Name | dict[str, Any]] = Field(default=[], max_length=MAX_TOOLS)
    """The tools on offer, as names or whole definitions. Advice at the start keeps to these."""
    scope: Scope = ""
    """Names where the agent works, such as a repository."""
    where: Where | None = None
    """Only runs whose metadata has each of these keys, with the value or one of the values."""
    max_chars: int = Field(default=DEFAULT_MAX_CHARS, ge=1, le=MAX_ADVICE_CHARS)
    explain: bool = False
    """Adds `why` to the response."""


class AdviceItem(Output):
    """A line of advice."""

    kind: Literal["call", "repair", "failure", "rule"] | str
    id: str
    """That of its lesson."""
    source_id: str
    """One run that supports it. It is empty for a rule that cites none."""
    tool: str
    text: str
    error: str | None = None
    """What a failure gave, or what a repair got past."""
    runs: int
    """How many runs support it."""


class Advice(Output):
    advice: str | None = None
    """Text for a prompt. Null when there is nothing worth saying."""
    trigger: Trigger | None = None
    """The moment that the run is at, whether or not there is advice for it."""
    items: list[AdviceItem] = Field(default=[])
    group: Group | None = None
    """The run's side of the trial, if it has a `run_id` and there is a control group."""
    warnings: list[str] = Field(default=[])
    """About the request, such as a field that is not known."""
    why: list[str] | None = Field(default=None, exclude_if=lambda why: why is None)
    """With `explain`: sentences on why this is the advice, or why there is none."""


class Failure(Output):
    """The errors of one tool that share their wording."""

    tool: str
    error: str
    """That wording, with an ellipsis for what varies."""
    count: int
    """Failed calls."""
    runs: int
    repaired: int
    """How many of those runs repaired it."""
    example: AdviceItem
    repair: AdviceItem | None
    """The one that worked most often."""
