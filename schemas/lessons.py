"""What people write into the playbook: rules, and edits to learned lessons."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from hippostream.schemas.fields import Name, digest
from hippostream.schemas.inputs import Event, is_empty
from hippostream.schemas.limits import MAX_CITED_RUNS, MAX_NAME_LENGTH, MAX_RULE_CHARS

EVERY_SCOPE = "*"

LessonState = Literal["proposed", "active", "muted", "retired"]
LessonId = Annotated[Name, Field(pattern=r"^[!-~]{1,64}$")]

# Control characters, and those that reverse or hide text: a model reads what a reviewer cannot.
_HIDDEN = re.compile(
    r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
)


def _visible(text: str) -> str:
    if len(text) > MAX_RULE_CHARS:
        raise ValueError(f"may have {MAX_RULE_CHARS} characters, but has {len(text):,}")
    if not (visible := _HIDDEN.sub("", text)).strip():
        raise ValueError("is blank")
    return visible


_RuleText = Annotated[
    str, AfterValidator(_visible), WithJsonSchema({"type": "string", "maxLength": MAX_RULE_CHARS})
]
_Sought = Annotated[Name | None, BeforeValidator(lambda text: None if is_empty(text) else text)]


def is_learned(lesson_id: str) -> bool:
    """Whether the id has the form of a learned lesson's. Any other is a rule's."""
    return re.fullmatch("[acef][0-9a-f]{23}", lesson_id) is not None


class When(BaseModel):
    """A rule's moment. All that is given must hold, and with nothing it is the start."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    tool: _Sought = None
    """The name of the tool that is called."""
    call: _Sought = None
    """A plain text to look for in the call."""
    error: _Sought = None
    """A plain text to look for in a failed result."""


class WrittenLesson(Event):
    """A new rule, or with an `id` a change to a lesson. What it leaves out stays as it is."""

    model_config = ConfigDict(
        json_schema_extra={"anyOf": [{"required": ["text"]}, {"required": ["id"]}]}
    )
    kind = "lesson"
    may_be_empty = ("scope", "when")

    id: LessonId | None = None
    """That of a learned lesson, or your name for a rule. Without one, the content names it."""
    metadata: SkipJsonSchema[dict[str, Any] | None] = None
    text: _RuleText | None = None
    scope: str | None = Field(default=None, max_length=MAX_NAME_LENGTH)
    """Where a rule holds: the empty scope by default, and every scope if it is `*`."""
    when: When | None = None
    state: LessonState | None = None
    """A person's rule begins as `active`, and an LLM's as `proposed`."""
    on_trial: bool | None = None
    """Gives a proposed rule to the runs outside the control group. It is active if they win."""
    author: Literal["person", "llm"] = "person"
    source_ids: list[Name] = Field(default=[], max_length=MAX_CITED_RUNS)
    """The runs that the text was drawn from. It is deleted when one of them is retracted."""

    @model_validator(mode="after")
    def _require_a_change(self) -> Self:
        changes = self.scope, self.when, self.state, self.on_trial
        if not self.text and (not self.id or all(each is None for each in changes)):
            raise ValueError("text is required, or else a lesson's id and what is to change")
        has_a_moment = self.when not in (None, When())
        only_moves = not self.text and not self.state
        of_a_rule = has_a_moment, only_moves, self.on_trial, self.source_ids, self.data_subject
        if is_learned(self.lesson_id) and any(of_a_rule):
            raise ValueError("this id is a learned lesson's, which takes only text and state")
        if self.author == "llm" and (self.state or not self.text or not self.source_ids):
            raise ValueError("an LLM's rule needs text and source_ids, and cannot set its state")
        return self

    @property
    def lesson_id(self) -> str:
        when = (self.when or When()).model_dump()
        return self.id or "r" + digest(self.text, self.scope or "", when, self.source_ids)[:23]
