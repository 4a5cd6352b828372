"""The events that users publish."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    StrictBool,
    ValidationError,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from hippostream.schemas.fields import (
    ItemId,
    Milliseconds,
    Name,
    Scope,
    Text,
    TextOrNumber,
    Time,
    Tools,
    digest,
    epoch_ms,
)
from hippostream.schemas.filters import Since, Until, Where
from hippostream.schemas.limits import MAX_RECALLED, MAX_STEPS, MAX_TITLE_LENGTH, MAX_TRIPLES
from hippostream.schemas.triples import Triple, read_triple
from hippostream.schemas.unicode import mended
from hippostream.schemas.unknown_fields import UnknownFields

DEFAULT_TENANT = "default"
PAGE_SIZE, MAX_PAGE_SIZE = 50, 200

Outcome = Literal["correct", "incorrect", "unknown"]
Mode = Literal["auto", "off", "task", "steps", "facts", "random"]
RecallKind = Literal["step", "passage"]
SourceKind = Literal["trajectory", "document"]
Group = Literal["memory", "control"]


def is_empty(value: object) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and not value.strip())


def pseudonym_of(tenant: str, data_subject: str) -> str:
    return f"data-subject:{digest(tenant, data_subject)}"


def is_pseudonym(name: str) -> bool:
    return re.fullmatch("data-subject:[0-9a-f]{32}", name) is not None


class Event(BaseModel):
    """What every input may carry."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)
    kind: ClassVar[str]
    may_be_empty: ClassVar[tuple[str, ...]] = ()

    id: Name | None = None
    """With the tenant, the event's identity. An integer is its decimal text."""
    tenant: Name = DEFAULT_TENANT
    """Whose memory this is. Nothing is recalled across tenants."""
    metadata: dict[str, Any] | None = None
    """Yours. Kept with a trajectory or a document, and echoed in a problem's answer."""
    data_subject: Name | None = None
    """The person or account whose data it holds."""
    updated_at: Time | None = None
    """Orders the versions of one id. The record's own time stands in for it."""
    _unknown: UnknownFields = PrivateAttr(default_factory=UnknownFields)

    @property
    def pseudonym(self) -> str | None:
        """Stands for the data subject wherever it must outlast their data."""
        return self.data_subject and pseudonym_of(self.tenant, self.data_subject)

    @property
    def warnings(self) -> list[str]:
        """Says which parts of the event were left out, or read as something else."""
        return self._unknown.warnings

    @property
    def misspelt_tenant(self) -> str | None:
        """The name of a field that seems meant as `tenant`, if the event has no tenant."""
        return None if "tenant" in self.model_fields_set else self._unknown.misspelling("tenant")

    @model_validator(mode="wrap")
    @classmethod
    def _read_fields(cls, fields: Any, validate: Callable[[Any], Self]) -> Self:
        if not isinstance(fields, dict):
            return validate(fields)
        fields = mended(fields)
        unknown = UnknownFields({str(n): v for n, v in fields.items() if n not in _fields_of(cls)})
        # Any string is a tenant, a blank one too: it must not fall into the default tenant.
        given = {
            name: value
            for name, value in fields.items()
            if not is_empty(value)
            or name in cls.may_be_empty
            or (name == "tenant" and isinstance(value, str) and value)
        }
        # In a retraction, a guess would decide what is deleted.
        may_guess = "data_subject" not in given and cls is not Retraction
        if may_guess and (name := unknown.misspelling("data_subject", "data_subject_id")):
            given["data_subject"], unknown = fields[name], replace(unknown, taken_for_subject=name)
        event = validate(given)
        event._unknown = unknown
        return event


@cache
def _fields_of(model: type[Event]) -> frozenset[str]:
    """As the published schema lists them."""
    return frozenset(model.model_json_schema()["properties"])


class Origin(BaseModel):
    """The verified answer that a trajectory was learned from."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    problem_id: Name
    asked_at: Milliseconds
    sources: dict[Name, Milliseconds] = Field(default={}, max_length=MAX_RECALLED)
    """What the answer drew on, each with its `updated_at` or 0. Their retraction reaches here."""


class RunUsage(BaseModel):
    """The tokens of all of a run's requests to its model."""

    model_config = ConfigDict(frozen=True)

    prompt_tokens: int = Field(ge=0, lt=10**12)
    completion_tokens: int = Field(ge=0, lt=10**12)

    @classmethod
    def if_stated(cls, usage: object) -> Self | None:
        """Logs have a field of this name in many forms, and none of them may cost a run."""
        try:
            return cls.model_validate(usage)
        except ValidationError:
            return None

    def __add__(self, other: Self) -> Self:
        return self.model_copy(update={name: n + getattr(other, name) for name, n in self})


class SourceEvent(Event):
    """What a trajectory and a document have in common."""

    begun_at: Time | None = None
    """When the run or the text was begun. If its data subject was forgotten since, it stays out."""

    @property
    def content_hash(self) -> str:
        raise NotImplementedError

    @property
    def source_id(self) -> str:
        return self.id or self.content_hash

    @property
    def existed_at(self) -> int | None:
        """The earliest of the times that it states, in epoch milliseconds."""
        return min(map(epoch_ms, filter(None, (self.begun_at, self.updated_at))), default=None)


class Trajectory(SourceEvent):
    """A problem and how it was solved, or a chat, or an agent's run."""

    model_config = ConfigDict(
        json_schema_extra={
            "anyOf": [
                {"required": ["problem", "solution"]},
                {"required": ["problem", "steps"]},
                {"required": ["messages"]},
            ]
        }
    )
    kind = "trajectory"

    problem: Text | None = None
    solution: TextOrNumber | None = None
    """The reasoning as one text, which is split into steps."""
    steps: list[TextOrNumber] | None = Field(default=None, max_length=MAX_STEPS)
    """The reasoning, already split. It is used in place of `solution` when both are given."""
    messages: list[Any] | None = None
    """A transcript, with its tool calls and results. It is read if there is no solution."""
    tools: Tools | None = None
    """The tools on offer: names, or definitions in OpenAI's, Anthropic's or MCP's form."""
    scope: Scope = ""
    """Names where the agent works, such as a repository. Its lessons hold only there."""
    answer: TextOrNumber | None = None
    problem_type: Name | None = None
    outcome: Outcome | None = None
    """Only correct ones become examples. By default a solution is, and `messages` are unknown."""
    reward: float | None = None
    """Stands in for `outcome`: 1 or more is correct, less is incorrect."""
    group: Group | None = None
    """The side of the trial that a run was on. Its failed calls are then counted for that side."""
    usage: Annotated[RunUsage | None, BeforeValidator(RunUsage.if_stated)] = None
    """With `group`, it is counted for that side. In any other form it is left out."""
    told: dict[ItemId, int] | None = Field(default=None, max_length=MAX_STEPS)
    """Set by the gateway: the lessons that the run was told, each with the steps before that."""
    learned_from: Origin | None = None
    """Set by the workers, on a trajectory that they make of a verified answer."""
    verified_at: Milliseconds | None = None
    """Set with `learned_from`, and stands in for the record's time."""

    @model_validator(mode="after")
    def _require_reasoning(self) -> Self:
        if not self.messages and not self.problem:
            raise ValueError("problem is required")
        if not self.messages and not self.has_solution:
            raise ValueError("solution or steps is required")
        return self

    @property
    def has_solution(self) -> bool:
        return bool(self.problem and (self.solution or self.given_steps))

    @property
    def tokens_in_trial(self) -> int | None:
        usage = self.usage if self.group else None
        return usage.prompt_tokens + usage.completion_tokens if usage else None

    @property
    def given_steps(self) -> list[str]:
        return [step for step in self.steps or [] if step.strip()]

    @property
    def resolved_outcome(self) -> Outcome:
        if self.outcome:
            return self.outcome
        if self.reward is not None:
            return "correct" if self.reward >= 1 else "incorrect"
        return "correct" if self.has_solution else "unknown"

    @property
    def content_hash(self) -> str:
        return digest(
            self.kind,
            self.problem,
            (self.given_steps or self.solution) if self.has_solution else self.messages,
            self.answer,
            self.problem_type,
            self.resolved_outcome,
            *filter(None, [self.scope]),
        )


class RecallOptions(Event):
    """What a recall may give."""

    id: SkipJsonSchema[Name | None] = None
    metadata: SkipJsonSchema[dict[str, Any] | None] = None
    updated_at: SkipJsonSchema[Time | None] = None
    item_kind: RecallKind | None = Field(default=None, alias="kind")
    limit: int = Field(default=5, ge=1, le=MAX_RECALLED)
    correct_only: bool = False
    where: Where | None = None
    """Only sources whose metadata has each of these keys, with the value or one of the values."""
    data_subject: Name | None = None
    """Only this person's sources."""
    since: Since | None = None
    """Only sources that were updated at this time or later. A day alone is taken in UTC."""
    until: Until | None = None
    """Only sources that were updated at this time or before."""
    min_relevance: float = Field(default=0, ge=0, le=1)
    """0.3 leaves out what is unrelated."""
    max_chars: int | None = Field(default=None, ge=1)
    """The most characters in all the items' `text`, `title`, `next` and `state` together."""

    @model_validator(mode="wrap")  # so that it comes before blank fields are dropped
    @classmethod
    def _refuse_a_blank_subject(cls, fields: Any, validate: Callable[[Any], Self]) -> Self:
        subject = fields.get("data_subject") if isinstance(fields, dict) else None
        if subject is not None and is_empty(subject):
            raise ValueError("data_subject is blank; leave it out to recall everybody's sources")
        return validate(fields)


class RecallRequest(RecallOptions):
    """A text, or else a run so far."""

    text: Text | None = None
    messages: list[Any] | None = None
    problem: Text | None = None
    steps: list[TextOrNumber] | None = Field(default=None, max_length=MAX_STEPS)
    problem_id: Name | None = None
    """Names your run. While there is a control group, a run in it recalls nothing."""

    @model_validator(mode="after")
    def _require_one_query(self) -> Self:
        if bool(self.text) == bool(self.messages or self.problem) or (self.text and self.steps):
            raise ValueError("give text, or else a run so far: messages, or problem and steps")
        return self


class Document(SourceEvent):
    """Facts, as text."""

    kind = "document"

    text: Text
    title: TextOrNumber | None = Field(default=None, max_length=MAX_TITLE_LENGTH)
    """What the text is about. Other documents that name it lead here."""
    triples: list[Any] | None = Field(default=None, max_length=MAX_TRIPLES)
    """Each is [subject, relation, object]. One that is not is left out, and the receipt says so."""

    @property
    def given_triples(self) -> list[Triple]:
        return [triple for triple in map(read_triple, self.triples or []) if triple]

    @property
    def warnings(self) -> list[str]:
        malformed = [n for n, triple in enumerate(self.triples or []) if not read_triple(triple)]
        if not malformed:
            return super().warnings
        return [
            *super().warnings,
            f"triples that are not [subject, relation, object] were left out: {len(malformed)}, "
            f"the first at index {malformed[0]}",
        ]

    @property
    def content_hash(self) -> str:
        return digest(self.kind, self.text, self.title, self.given_triples)


class Said(BaseModel):
    """One message of a conversation."""

    role: Literal["system", "user", "assistant"]
    content: str


class Sampling(BaseModel):
    """As OpenAI's parameters of these names. Without them, the LLM decodes greedily."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    seed: int | None = Field(default=None, gt=-(2**63), lt=2**63)
    stop: str | list[str] | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = (
        None
    )


class Problem(Event):
    """A problem to solve."""

    kind = "problem"

    problem: Text
    problem_type: Name | None = None
    instructions: Text | None = None
    """How the LLM is to answer. They take the place of our own instruction."""
    short_answer: bool = False
    """Asks for a short final answer also where `auto` finds passages, and would give prose."""
    conversation: list[Said] | None = None
    """What the LLM is given in place of `problem` and our instruction. It ends with the user."""
    sampling: Sampling | None = None
    memory: Mode = "auto"
    """What the worker may recall."""
    where: Where | None = None
    """Only sources whose metadata has each of these keys, with the value or one of the values."""
    interleave: bool = False
    """With `facts` or `auto`: recall further passages after each step of the reasoning."""
    max_tokens: int | None = Field(default=None, gt=0, le=10_000_000)
    """The most completion tokens that the whole problem may use."""
    timeout_s: float | None = Field(default=None, gt=0, le=10_000_000)
    """Seconds from the start of work. Outages are not counted."""
    expires_at: Time | None = None
    """After this time no LLM call is begun for the problem, and it fails."""
    expected_answer: TextOrNumber | None = None
    """The answer is checked against it, and the verdict is feedback. Never shown to the LLM."""
    in_trial: bool = True
    """False keeps the problem out of the control group, and out of the measured gain."""
    caller: Literal["waiting", "reading"] | None = None
    """Set by the chat route, whose caller may hang up, and may read the reply as it grows."""
    reply_to: str | None = Field(default=None, max_length=249)
    """A topic for the answer, which the workers' `reply_topics` setting must allow."""

    @model_validator(mode="after")
    def _require_a_question(self) -> Self:
        if self.conversation and self.conversation[-1].role != "user":
            raise ValueError("the conversation must end with a user's message")
        return self

    @property
    def content_hash(self) -> str:
        """What makes two problems the same one: limits and addressing are left out."""
        said = [message.model_dump() for message in self.conversation or ()]
        asked = self.kind, self.problem, self.problem_type, self.memory, self.interleave, said
        return digest(*asked, *filter(None, (self.instructions, self.where)))

    @property
    def stands_alone(self) -> bool:
        """Whether `problem` makes sense without the conversation before it."""
        return sum(message.role != "system" for message in self.conversation or ()) <= 1


class Feedback(Event):
    """A verdict on an answer, on a run of your own, or on a trajectory."""

    model_config = ConfigDict(
        json_schema_extra={"oneOf": [{"required": ["problem_id"]}, {"required": ["source_id"]}]}
    )
    kind = "feedback"

    correct: bool
    problem_id: Name | None = None
    """Credits or debits the items in this answer's provenance, or else those in `used`."""
    used: list[ItemId] | None = Field(default=None, max_length=MAX_RECALLED)
    """The ids of the recalled items that a run of your own drew on."""
    own_run: bool = False
    """Says that `problem_id` names a run of your own, though it used nothing."""
    group: Group | None = None
    """The side of the trial that a run of your own was on."""
    source_id: Name | None = None
    """Sets this trajectory's outcome."""

    @model_validator(mode="after")
    def _require_one_subject(self) -> Self:
        if bool(self.problem_id) == bool(self.source_id):
            raise ValueError("one of problem_id and source_id is required, and not both")
        if self.is_about_own_run and not self.problem_id:
            raise ValueError("used, own_run and group go with problem_id, which names the run")
        return self

    @property
    def is_about_own_run(self) -> bool:
        return bool(self.used or self.own_run or self.group)

    @property
    def subject(self) -> str:
        return self.problem_id or self.source_id or ""


class Retraction(Event):
    """Takes a source out of the memory, with all that was derived from it.

    With a `data_subject` and no `source_id`, it takes out all that this person had by then.
    """

    model_config = ConfigDict(
        json_schema_extra={
            "anyOf": [
                {"required": [name]} for name in ("source_id", "data_subject", "whole_tenant")
            ]
        }
    )
    kind = "retraction"

    source_id: Name | None = None
    whole_tenant: StrictBool = False
    """In place of `source_id`: removes all that `tenant` published before this record."""

    @model_validator(mode="after")
    def _require_one_subject(self) -> Self:
        if not self.whole_tenant and not self.source_id and not self.data_subject:
            raise ValueError("source_id is required, or else data_subject")
        if self.whole_tenant and self.data_subject:
            raise ValueError("give whole_tenant or data_subject, and not both")
        if self.whole_tenant and (self.source_id or "tenant" not in self.model_fields_set):
            raise ValueError("whole_tenant needs a tenant by name, and no source_id")
        return self
