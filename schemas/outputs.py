"""The events that workers publish. They may gain fields, and their enums may gain values."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, PlainSerializer

from hippostream.schemas.inputs import Group, Outcome, RecallKind

# A reader of today must not refuse a value that a later worker adds, hence `| str`.
ReceiptStatus = (
    Literal["indexed", "duplicate", "superseded", "applied", "retracted", "rejected"] | str
)

# Also in `model_dump()`, whose result has always been fit for `json.dumps`.
_Time = Annotated[
    datetime, PlainSerializer(lambda time: time.isoformat().replace("+00:00", "Z"), str)
]


class Output(BaseModel):
    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )


class Error(Output):
    code: str
    message: str
    retryable: bool = False
    """Whether publishing the same event again may succeed."""


class Recalled(Output):
    """One item from the memory."""

    kind: RecallKind | str
    id: str
    """Opaque."""
    source_id: str
    """One live source that holds the item."""
    text: str
    score: float
    """Only ranks: higher is nearer."""
    relevance: float | None = None
    """From 0 to 1, on one scale for all queries. Below 0.3, the item is unrelated to the query."""
    count: int = 1
    """How many stored steps say the same as this one, which stands for them."""
    updated_at: _Time | None = None
    """That of the source, or else the time at which it was published."""
    metadata: dict[str, Any] | None = None
    """The source's. Past 4,000 bytes, its longest values are left out."""
    state: str | None = None
    """A step's problem and the steps before it. Past 8,000 characters, its middle is left out."""
    outcome: Outcome | None = None
    """That of the source, or `incorrect` for an action that failed."""
    next: str | None = None
    """The step that follows in the source; for an action that failed, the one that repaired it."""
    tool: str | None = None
    """The tool that a step of a run called."""
    failed: bool | None = None
    """Whether that call failed."""
    title: str | None = None
    """That of a passage's document."""
    span: tuple[int, int] | None = None
    """Where a passage starts and ends in its document's text, in Unicode code points."""
    page: int | None = None
    """The page that a passage is on, if form feeds divide its document into pages."""
    path: list[str] | None = None
    """The entities that led to a passage, in order. Empty if its similarity did."""
    citation: int | None = None
    """In an answer, the number that a passage was shown under: [1] in a step cites it."""


class AnswerStep(Output):
    text: str
    trigger: str | None = None
    """`start`, `thought`, or the bottleneck that was met at this step."""
    recalled: list[Recalled] = []
    draft: str | None = None
    """What the model wrote first, if the step was redone."""


class Usage(Output):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    llm_calls: int = 0


class Answer(Output):
    """What became of a problem."""

    problem_id: str
    tenant: str | None
    """Null only for a refused problem whose tenant could not be read."""
    status: Literal["answered", "failed"] | str
    answer: str = ""
    """The final answer alone. The reasoning is in `steps`."""
    steps: list[AnswerStep] = []
    reply: str | None = None
    """The whole reply as the LLM wrote it, with its citations and without its thinking."""
    finish_reason: Literal["stop", "length"] | str | None = None
    """`length` if the token limit cut the reply off. Null if the problem failed."""
    usage: Usage = Usage()
    model: str | None = None
    metadata: dict[str, Any] | None = None
    """The problem's, echoed."""
    warnings: list[str] = []
    error: Error | None = None
    correct: bool | None = None
    """Whether the answer is the problem's `expected_answer`. Null without one, or if unclear."""
    group: Group | None = None
    """The problem's side of the trial, while there is a control group."""

    @property
    def recalled(self) -> list[Recalled]:
        return [item for step in self.steps for item in step.recalled]


class Receipt(Output):
    """What became of an event. A problem gets one only if it is refused."""

    event_id: str | None
    """Null if it could not be read."""
    tenant: str | None
    """Null if it could not be read."""
    kind: Literal["trajectory", "document", "feedback", "retraction", "lesson", "problem"] | str
    status: ReceiptStatus
    error: Error | None = None
    warnings: list[str] = []
    masked: dict[str, int] = {}
    """How many secrets of each kind were masked before the source was stored."""
    topic: str
    partition: int
    offset: int
