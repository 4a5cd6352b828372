"""A step as it is stored, and the texts that are made of it. No text is ever parsed back."""

from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, computed_field

from hippostream.runs.model import Call, CallOutcome, Run, Step, is_greeting, no_request
from hippostream.runs.values import as_text, bounded, shallow
from hippostream.schemas.limits import MAX_STEPS
from hippostream.text.keywords import code_keywords_in
from hippostream.text.splitting import split_steps

LONGEST_RESULT = 600
LONGEST_CALL = 4000

_OF_THE_USER = 400
_TOOLS_NAMED = 2
_MOST_OMITTED = 500


class StepRecord(BaseModel):
    """A step of a run, with its long texts cut. It depends on no other step."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    heard: str = ""
    """What the user said just before it."""
    words: str = ""
    tool: str | None = None
    arguments: Any = ""
    written: str | None = None
    """How the model wrote the call, if that was in a notation of its own."""
    is_parallel: bool = False
    result: str | None = None
    failed: bool = False
    outcome: CallOutcome | None = None
    """It is null if there is no result, or if the step was stored before format 3."""
    omitted: list[str] = Field(default_factory=list)
    """The codes in what was cut from a long call or result, so that they still find the step."""

    @classmethod
    def of(cls, step: Step) -> Self:
        heard, words = "\n\n".join(step.heard), "\n".join(step.words)
        if not step.call:
            return cls(heard=heard, words=words)
        call, result = step.call.shortened(LONGEST_CALL), step.result_text
        record = cls(
            heard=heard,
            words=words,
            tool=call.tool,
            arguments=shallow(call.arguments),
            written=call.written,
            is_parallel=step.is_parallel,
            result=bounded(result, LONGEST_RESULT) if step.result else None,
            failed=step.failed,
            outcome=step.outcome,
        )
        if len(whole := call_text(step.call)) <= LONGEST_CALL and len(result) <= LONGEST_RESULT:
            return record
        omitted = code_keywords_in(f"{whole}\n{result}") - code_keywords_in(record.text)
        return record.model_copy(update={"omitted": sorted(omitted)[:_MOST_OMITTED]})

    @property
    def call(self) -> Call | None:
        return Call(self.tool, self.arguments, written=self.written) if self.tool else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def result_length(self) -> int:
        """How many characters at the end of the step's text are its result."""
        return len(self.result or "")

    @property
    def text(self) -> str:
        """Ids are hashes of this, so it must not change."""
        lines = [self.words] if self.words else []
        if call := self.call:
            lines.append(f"Action: {bounded(call_text(call), LONGEST_CALL)}")
        if self.result:
            lines.append(f"{'Failed' if self.failed else 'Result'}: {self.result}")
        return "\n".join(lines)


class Cue(NamedTuple):
    """What stands for the state in which a step is taken."""

    text: str
    """A request or an error that stands alone, or else what the user has said since `last`."""
    last: StepRecord | None = None
    tools: tuple[str, ...] = ()
    """The latest that were called."""


@dataclass(frozen=True)
class RenderedRun:
    """A run or a solution as the texts that are indexed and recalled."""

    problem: str
    steps: list[str]
    turns: list[StepRecord]
    """There is one for each step. A solution has none, and nor has one question with its answer."""
    heard: str = ""
    """What the user has said since the last step."""

    @classmethod
    def of(cls, run: Run) -> Self:
        """Raises a `Refusal` for a run that has no request."""
        if not run.request:
            raise no_request()
        records = list(map(StepRecord.of, run.steps))
        if is_a_chat := not any(record.tool for record in records):
            records = [
                StepRecord(heard="" if number else reply.heard, words=piece)
                for reply in records
                for number, piece in enumerate(split_steps(reply.words, MAX_STEPS // len(records)))
            ]
        turns = [] if is_a_chat and len(run.steps) == 1 else records
        return cls(run.request, [record.text for record in records], turns, "\n\n".join(run.heard))

    @property
    def latest_request(self) -> str:
        said = (self.problem, *(turn.heard for turn in self.turns), self.heard)
        return next(filter(None, reversed(said)))

    @property
    def cue(self) -> Cue:
        """The state of the step that is to come."""
        records = self.turns or [StepRecord(words=step) for step in self.steps]
        return cues(self.problem, [*records, StepRecord(heard=self.heard)])[-1]


def call_text(call: Call) -> str:
    return f"{call.tool}({as_text(call.arguments)})" if call.written is None else call.written


def cues(problem: str, steps: list[StepRecord]) -> list[Cue]:
    """Returns for each step what stands for its state.

    After the first step that is only what has just happened, as most runs open alike. A request
    that follows a greeting is the real opening.
    """
    has_calls = any(step.tool for step in steps)
    found, tools = [Cue(problem)], deque[str](maxlen=_TOOLS_NAMED)
    for last, step in pairwise(steps):
        tools += [last.tool] if last.tool else []
        if not has_calls and not step.heard:  # the sentences of a reply share their state
            found.append(found[-1])
        elif step.heard and len(found) == 1 and is_greeting(problem):
            found.append(Cue(step.heard))
        elif last.failed and not step.heard:
            found.append(Cue(last.result or last.text))
        else:
            found.append(Cue(bounded(step.heard, _OF_THE_USER), last, tuple(tools)))
    return found
