"""Renders a run's steps as text, and the state in which each was taken."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from hippostream.runs.model import Call, Run, Step, is_greeting, no_request
from hippostream.runs.values import as_text, bounded
from hippostream.schemas.limits import MAX_STEPS
from hippostream.text.keywords import code_keywords_in
from hippostream.text.splitting import split_steps

LONGEST_RESULT = 600
LONGEST_CALL = 4000

_OF_THE_USER = 400
_OF_A_RESULT = 60
_OF_A_REPLY = 150
_TOOLS_NAMED = 2
_MOST_OMITTED = 500


def call_text(call: Call) -> str:
    return f"{call.tool}({as_text(call.arguments)})" if call.written is None else call.written


def result_text(step: Step) -> str:
    return bounded(step.result.text, LONGEST_RESULT) if step.result else ""


def step_text(step: Step) -> str:
    lines = list(step.words)
    if step.call:
        lines.append(f"Action: {bounded(call_text(step.call), LONGEST_CALL)}")
    if result := result_text(step):
        lines.append(f"{'Failed' if step.failed else 'Result'}: {result}")
    return "\n".join(lines)


class Turn(BaseModel):
    """What a step of a run has beside its text."""

    model_config = ConfigDict(frozen=True)

    heard: str = ""
    """What the user said just before it."""
    tool: str | None = None
    failed: bool = False
    result_length: int = 0
    omitted: list[str] = Field(default_factory=list)
    """The codes in what was cut from a long action or result, so that they still find the step."""

    def result_in(self, step: str) -> str:
        return step[len(step) - self.result_length :]


@dataclass(frozen=True)
class RenderedRun:
    problem: str
    steps: list[str]
    turns: list[Turn]
    """One for each step. None for one question and its answer, which is a solution as any other."""
    heard: str = ""
    """What the user has said since the last step."""

    @classmethod
    def of(cls, run: Run) -> Self:
        """Raises a `Refusal` for a run that has no request."""
        if not run.request:
            raise no_request()
        has_calls = any(step.call for step in run.steps)
        texts, turns = [], []
        for step in run.steps:
            text = step_text(step)
            pieces = [text] if has_calls else split_steps(text, MAX_STEPS // len(run.steps))
            texts += pieces
            turns += [_turn(step, text), *[Turn()] * (len(pieces) - 1)]
        if not has_calls and len(run.steps) == 1:
            turns = []
        return cls(run.request, texts, turns, "\n\n".join(run.heard))

    @property
    def latest_request(self) -> str:
        said = (self.problem, *(turn.heard for turn in self.turns), self.heard)
        return next(filter(None, reversed(said)))

    @property
    def cue(self) -> str:
        """Of the step that is to come."""
        turns = self.turns or [Turn()] * len(self.steps)
        return cues(self.problem, self.steps, [*turns, Turn(heard=self.heard)])[-1]


def cues(problem: str, steps: Sequence[str], turns: Sequence[Turn]) -> list[str]:
    """For each step, the text that stands for its state.

    After the first step that is the latest turns alone: openers are generic. A request that
    follows a greeting is the real opening.
    """
    has_calls = any(turn.tool for turn in turns)
    found, tools = [problem], deque[str](maxlen=_TOOLS_NAMED)
    for step, (last, turn) in zip(steps, pairwise(turns), strict=False):
        tools += [last.tool] if last.tool else []
        if not has_calls and not turn.heard:  # the sentences of a reply share their state
            found.append(found[-1])
        elif turn.heard and len(found) == 1 and is_greeting(problem):
            found.append(turn.heard)
        elif last.failed and not turn.heard:
            found.append(last.result_in(step) or step)
        else:
            result = f"{last.tool}: {last.result_in(step)[:_OF_A_RESULT]}"
            latest = bounded(turn.heard, _OF_THE_USER), result if last.tool else step[-_OF_A_REPLY:]
            found.append(" ".join([*latest, *(["after", *tools] if tools else [])]))
    return found


def _turn(step: Step, text: str) -> Turn:
    return Turn(
        heard="\n\n".join(step.heard),
        tool=step.call.tool if step.call else None,
        failed=step.failed,
        result_length=len(result_text(step)),
        omitted=_omitted(step, text),
    )


def _omitted(step: Step, text: str) -> list[str]:
    call, result = (
        call_text(step.call) if step.call else "",
        step.result.text if step.result else "",
    )
    if len(call) <= LONGEST_CALL and len(result) <= LONGEST_RESULT:
        return []
    return sorted(code_keywords_in(f"{call}\n{result}") - code_keywords_in(text))[:_MOST_OMITTED]
