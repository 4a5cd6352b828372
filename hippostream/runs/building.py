"""Builds a run from its parts, joining each call with its thought and its result."""

import re
from copy import copy

from hippostream.runs.model import Call, Judge, Result, Run, Step
from hippostream.runs.own_advice import is_advice_alone, without_advice
from hippostream.runs.parts import CallInText, Heard, Instructions, Part, Unplaced, Words
from hippostream.runs.rendering import LONGEST_RESULT
from hippostream.runs.tools import tools_in
from hippostream.runs.values import bounded
from hippostream.schemas import Refusal
from hippostream.schemas.limits import MAX_STEPS

_LONGEST_GREETING = 500
_LONGEST_NAME = 60
_RESULT_MARKUP = re.compile(
    r"\A\s*(?:Observation(?: ?\d+)?:|OBSERVATION:|EXECUTION RESULT of \[[\w.-]+\]:|<tool_response>)"
    r"|</tool_response>\Z"
)
_LIKE_A_RESULT = re.compile(
    rf"{_RESULT_MARKUP.pattern}|\A\s*<(?:returncode|observation|output|(?:tool|function)_\w+)>"
)
_LIKE_A_CALL = re.compile(
    r"^(?:<(?:invoke |function_calls>|tool_use>|tool_code>|execute\w*>)|\[TOOL_CALLS\]|```tool_)"
    r"|^<[a-z]++(?>(?:_[a-z]++)+)>\s*+<\w+>",  # a tag for a tool, and one for its first argument
    re.MULTILINE,
)


class RunBuilder:
    """A run so far, and what is needed to place its next part."""

    def __init__(self, judge: Judge, run: Run) -> None:
        self._judge, self.run = judge, run
        self._opening: list[str] = []
        self._open: list[Step] = []
        self._overtaken: dict[str, Step] = {}
        """By their ids, the calls that were still open when later ones were made."""
        self._answered: set[str] = set()
        self._is_answered = False

    @property
    def is_settled(self) -> bool:
        """Whether no later part can change one of the steps so far."""
        run = self.run
        is_over = not run.steps or bool(run.heard or run.steps[-1].call)
        return is_over and not self._open and not self._overtaken

    def copy(self) -> "RunBuilder":
        """The two share their steps, so it must be settled."""
        other = RunBuilder(self._judge, Run(**{n: copy(v) for n, v in vars(self.run).items()}))
        other._opening, other._answered = [*self._opening], {*self._answered}
        other._is_answered = self._is_answered
        return other

    def take(self, part: Part) -> None:
        run = self.run
        run.ends_with_a_result = isinstance(part, Result)
        match part:
            case Result():
                self._take_result(part)
            case Call():
                self._take_call(part)
            case Words(text) if text := self._spoken(text):
                self._current().words.append(text)
                if _LIKE_A_CALL.search(text):
                    run.unplaced["a call in a reply's text"] += 1
            case Heard(text, is_beside_a_result):
                run.ends_with_a_result = is_beside_a_result
                self._take_from_user(self._spoken(text))
            case Instructions(text, tools):
                run.instructions = f"{run.instructions}\n\n{text}".strip()
                run.tools |= tools_in(tools)
            case Unplaced(name):
                run.unplaced[name[:_LONGEST_NAME]] += 1

    def _spoken(self, text: str) -> str:
        return self._without_advice(text).strip("\n").rstrip()

    def _take_from_user(self, text: str) -> None:
        if text and self._open and isinstance(self._open[0].call, CallInText):
            self._take_result(Result(_RESULT_MARKUP.sub("", text)))
        elif text:
            if self.run.steps and _LIKE_A_RESULT.match(text):
                self.run.unplaced["a result in a user's message"] += 1
            self._hear(text.strip())

    def _hear(self, text: str) -> None:
        """The run begins with the user's first words. An agent's greeting is no part of it."""
        run = self.run
        is_unasked = not run.request and len(run.steps) == 1 and not run.steps[0].call
        if is_unasked and len("\n".join(run.steps[0].words)) <= _LONGEST_GREETING:
            run.steps.clear()
        run.heard.append(text)
        self._find_request()

    def _find_request(self) -> None:
        run = self.run
        if heard := run.steps[0].heard if run.steps else run.heard:
            self._opening += heard
            run.request = "\n\n".join(self._opening)
            heard.clear()

    def _take_call(self, call: Call) -> None:
        if self._is_answered or self.run.heard:  # ids repeat, so older calls are no longer open
            self._overtaken |= {s.call.id: s for s in self._open if s.call and s.call.id}
            self._open, self.run.latest_calls, self._is_answered = [], [], False
        step = self._current()
        step.call, step.is_parallel = call, bool(self._open)
        self._open.append(step)
        self.run.latest_calls.append(step)

    def _take_result(self, result: Result) -> None:
        text = self._without_advice(result.text).replace("\r\n", "\n").strip()
        if not (step := self._caller(result.call_id)) or not step.call:
            self.run.unplaced["a result with no call"] += 1
            if text and self.run.steps:
                self._hear(bounded(text, LONGEST_RESULT))
        elif is_advice_alone(result.text):
            self._undo(step)
        else:
            step.result = result._replace(text=text)
            step.outcome = self._judge(step.call, step.result)

    def _caller(self, call_id: str | None) -> Step | None:
        """Finds and closes the call that has this id, or else the first that is open."""
        named = next((s for s in self._open if s.call and s.call.id == call_id), None)
        if not named and call_id in self._overtaken:
            return self._overtaken.pop(call_id)
        if not (step := named or next(iter(self._open), None)):
            return None
        if not named and call_id in self._answered and step.call and step.call.id:
            return None
        self._open.remove(step)
        self._answered.update([call_id] if named and call_id else [])
        self._is_answered = True
        return step

    def _undo(self, step: Step) -> None:
        """Drops a call that was made to us, or that we stopped. What the user had said stays."""
        run = self.run
        position = run.steps.index(step)
        del run.steps[position]
        run.latest_calls = [each for each in run.latest_calls if each is not step]
        following = run.steps[position].heard if position < len(run.steps) else run.heard
        following[:0] = step.heard
        self._find_request()

    def _without_advice(self, text: str) -> str:
        text, advice = without_advice(text)
        self.run.advice += advice
        return text

    def _current(self) -> Step:
        run = self.run
        if run.heard or not run.steps or run.steps[-1].call:
            if len(run.steps) == MAX_STEPS:
                raise too_many_steps()
            run.steps.append(Step(run.heard))
            run.heard = []
        return run.steps[-1]


def too_many_steps() -> Refusal:
    return Refusal("too_large", f"the run has more than {MAX_STEPS:,} steps")
