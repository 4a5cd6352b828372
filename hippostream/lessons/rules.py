"""What people and LLMs have written of lessons, and the calls that a rule bears on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from hippostream.actions.calls import tool_family
from hippostream.lessons.lesson import Lesson
from hippostream.runs.model import Step
from hippostream.runs.values import as_text
from hippostream.schemas import AdviceItem, Trigger
from hippostream.schemas.lessons import EVERY_SCOPE, LessonState, When, is_learned

MUTED_RULE = "rule:"


def muting_target(lesson_id: str) -> str:
    """Returns the name under which a lesson is muted. A rule's id may also be a tool's name."""
    return lesson_id if is_learned(lesson_id) else MUTED_RULE + lesson_id


class Written(NamedTuple):
    """All that has been written of one lesson. Of a learned one, that may be its state alone."""

    id: str
    text: str = ""
    author: Literal["person", "llm"] = "person"
    scope: str = ""
    when: When = When()
    state: LessonState | None = None
    """The one that was last chosen, apart from `muted`, which the mutings decide."""
    on_trial: bool = False
    is_proposal: bool = False
    """An LLM wrote its first text, so it waits for approval even after a person has edited it."""
    source_ids: Sequence[str] = ()

    @property
    def trigger(self) -> Trigger:
        if self.when.error:
            return "failure"
        return "before_call" if self.when.tool or self.when.call else "start"

    def is_a_rule_in(self, scope: str | None) -> bool:
        """None stands for any scope."""
        is_in_scope = scope is None or self.scope in (scope, EVERY_SCOPE)
        return is_in_scope and bool(self.text) and not is_learned(self.id)

    def is_due(self, trigger: Trigger, calls: Sequence["Searchable"]) -> bool:
        """`calls` are those that the moment is about."""
        if trigger != self.trigger:
            return False
        return trigger == "start" or any(call.meets(self.when) for call in calls)

    def as_rule(self) -> "Rule":
        return Rule(self.id, "rule", self.text, (), self.when.tool or "", cited=self.source_ids)


@dataclass(frozen=True)
class Rule(Lesson):
    cited: Sequence[str] = ()

    @property
    def source_ids(self) -> list[str]:
        return list(self.cited)

    def as_item(self, text: str) -> AdviceItem:
        source_id, runs = next(iter(self.cited), ""), len(self.cited)
        return AdviceItem(
            kind="rule", id=self.id, source_id=source_id, tool=self.tool, text=text, runs=runs
        )


@dataclass(frozen=True)
class Searchable:
    """A step, in which neither case nor the width of white space counts."""

    step: Step

    def meets(self, when: When) -> bool:
        if not self.step.call:
            return False
        if when.tool and tool_family(when.tool) != tool_family(self.step.call.tool):
            return False
        if when.error and _folded(when.error) not in self._result:
            return False
        return not when.call or self._has(_folded(when.call))

    def _has(self, text: str) -> bool:
        """It must not begin inside a word, or a rule on `npm install` would meet `pnpm install`."""
        start = r"(?<![a-z\d])" if text[0].isascii() and text[0].isalnum() else ""
        return text in self._call and re.search(start + re.escape(text), self._call) is not None

    @cached_property
    def _call(self) -> str:
        assert self.step.call
        tool, arguments = self.step.call.tool, self.step.call.arguments
        return _folded(f"{tool} {_values(arguments)} {as_text(arguments)}")

    @cached_property
    def _result(self) -> str:
        return _folded(self.step.result_text)


def _values(arguments: Any) -> str:
    """Without JSON's escapes, and with a command that was given as a list in one piece."""
    if isinstance(arguments, dict | list):
        values = arguments.values() if isinstance(arguments, dict) else arguments
        return " ".join(map(_values, values))
    return as_text(arguments)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
