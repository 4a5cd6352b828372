"""Joins each call with its thought and its result."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hippostream.actions.failures import reports_failure
from hippostream.runs.formats.dialect import called, returned, said, thought
from hippostream.runs.messages import parts_by_message
from hippostream.runs.own_advice import is_advice_alone, without_advice
from hippostream.runs.parts import Call, Result, Unplaced, Words, as_text
from hippostream.runs.roles import Role
from hippostream.runs.traces.fields import Fields
from hippostream.schemas import Refusal
from hippostream.schemas.limits import MAX_EVENT_BYTES, MAX_STEPS

LONGEST_RESULT = 600
LONGEST_ACTION = 4000

_RESULT_MARKUP = re.compile(
    r"\A\s*(?:Observation(?: ?\d+)?:|OBSERVATION:|EXECUTION RESULT of \[[\w.-]+\]:|<tool_response>)"
    r"|</tool_response>\Z"
)
_LIKE_A_RESULT = re.compile(
    rf"{_RESULT_MARKUP.pattern}|\A\s*<(?:returncode|observation|output|(?:tool|function)_\w+)>"
)
_LIKE_A_CALL = re.compile(
    r"^(?:<(?:invoke |function_calls>|tool_use>|tool_code>|execute\w*>)|\[TOOL_CALLS\]|```tool_)",
    re.MULTILINE,
)


@dataclass(eq=False)
class Move:
    """What the assistant did once: a reply, or a thought and a call."""

    heard: list[str]
    """What the user had said since the move before."""
    words: list[str] = field(default_factory=list)
    call: Call | None = None
    whole_result: str | None = None
    failed: bool = False
    is_parallel: bool = False
    """Whether its call was made at once with the one before."""

    @property
    def result(self) -> str | None:
        return self.whole_result and bounded(self.whole_result, LONGEST_RESULT)

    @property
    def text(self) -> str:
        lines = list(self.words)
        if self.call:
            lines.append(f"Action: {bounded(self.call.action, LONGEST_ACTION)}")
        if self.result:
            lines.append(f"{'Failed' if self.failed else 'Result'}: {self.result}")
        return "\n".join(lines)


class Turns:
    def __init__(self, messages: Sequence[Any], failure_pattern: str | None = None) -> None:
        """A result that matches the pattern has failed, whatever else it says."""
        self.failure_pattern = failure_pattern
        self.moves: list[Move] = []
        self.heard: list[str] = []
        """What the user has said since the last move."""
        self.latest_calls: list[Move] = []
        """The last that were made at once."""
        self.advice: list[str] = []
        """Our own, which the messages held. No move holds it."""
        self.unplaced: Counter[str] = Counter()
        """What looked like a call or a result, and is not one in the moves."""
        self.ends_with_a_result = False
        """Its message may hold some words too, such as a harness's reminder."""
        self._open: list[Move] = []
        self._overtaken: dict[str, Move] = {}
        """By their ids, the calls that were still open when later ones were made."""
        self._answered: set[str] = set()
        self._is_answered = False
        self.take(messages)

    def take(self, messages: Sequence[Any]) -> None:
        """Further ones, if these and the earlier ones all stand alone."""
        for role, parts in parts_by_message(messages):
            self.ends_with_a_result = any(isinstance(part, Result) for part in parts)
            for part in parts:
                if isinstance(part, Result):
                    self._take_result(part)
                elif isinstance(part, Call):
                    self._take_call(part)
                elif isinstance(part, Unplaced):
                    self.unplaced[part.name] += 1
                elif part.text.strip():
                    self._take_words(role, part)

    def compact(self, longest: int = MAX_EVENT_BYTES, result: int = LONGEST_RESULT) -> list[Fields]:
        """Messages that hold only what becomes steps, with no text longer than these."""
        messages: list[Fields] = []
        results: list[Fields] = []
        for number, move in enumerate(self.moves):
            if not move.is_parallel:
                messages += results
                results = []
            messages += [said("user", bounded(text, longest)) for text in move.heard]
            messages.append(thought(bounded("\n".join(move.words), longest)))
            if call := move.call:
                arguments = _bounded_arguments(call, min(longest, max(result, 2 * LONGEST_ACTION)))
                messages[-1] |= called(call.tool, arguments, number)
            if move.whole_result is not None:
                results.append(returned(bounded(move.whole_result, result), number, move.failed))
        return messages + results

    def _take_words(self, role: Role, words: Words) -> None:
        text = self._without_advice(words.text).strip("\n").rstrip()
        if not text:
            return
        if role != "user":
            self._current().words.append(text)
            self.unplaced.update(["a call in a reply's text"] if _LIKE_A_CALL.search(text) else [])
        elif self._open and self._open[0].call and self._open[0].call.in_prose:
            self._take_result(Result(_RESULT_MARKUP.sub("", text)))
        else:
            self.heard.append(text.strip())
            is_result = self.moves and _LIKE_A_RESULT.match(text)
            self.unplaced.update(["a result in a user's message"] if is_result else [])

    def _take_call(self, call: Call) -> None:
        if self._is_answered or self.heard:  # ids repeat, so older calls are no longer open
            self._overtaken |= {m.call.id: m for m in self._open if m.call and m.call.id}
            self._open, self.latest_calls, self._is_answered = [], [], False
        move = self._current()
        move.call, move.is_parallel = call, bool(self._open)
        self._open.append(move)
        self.latest_calls.append(move)

    def _take_result(self, result: Result) -> None:
        text = self._without_advice(result.text).replace("\r\n", "\n").strip()
        if not (move := self._caller(result.call_id)):
            self.unplaced["a result with no call"] += 1
            self.heard += [bounded(text, LONGEST_RESULT)] if text and self.moves else []
            return
        move.whole_result = text
        move.failed = reports_failure(text) if result.is_error is None else result.is_error
        move.failed |= bool(self.failure_pattern and re.search(self.failure_pattern, text))
        if is_advice_alone(result.text):
            self._undo(move)

    def _caller(self, call_id: str | None) -> Move | None:
        """The move whose call has this id, or else the first that is open. It is then closed."""
        named = next((m for m in self._open if m.call and m.call.id == call_id), None)
        if not named and call_id in self._overtaken:
            return self._overtaken.pop(call_id)
        if not (move := named or next(iter(self._open), None)):
            return None
        if not named and call_id in self._answered and move.call and move.call.id:
            return None
        self._open.remove(move)
        self._answered.update([call_id] if named and call_id else [])
        self._is_answered = True
        return move

    def _undo(self, move: Move) -> None:
        """The call was to us, or was never run. What the user said before it stays."""
        position = self.moves.index(move)
        del self.moves[position]
        self.latest_calls = [each for each in self.latest_calls if each is not move]
        following = self.moves[position].heard if position < len(self.moves) else self.heard
        following[:0] = move.heard

    def _without_advice(self, text: str) -> str:
        text, advice = without_advice(text)
        self.advice += advice
        return text

    def _current(self) -> Move:
        if self.heard or not self.moves or self.moves[-1].call:
            if len(self.moves) == MAX_STEPS:
                raise too_many_steps()
            self.moves.append(Move(self.heard))
            self.heard = []
        return self.moves[-1]


def too_many_steps() -> Refusal:
    return Refusal("too_large", f"the run has more than {MAX_STEPS:,} steps")


def bounded(text: str, longest: int, tail: int = 0) -> str:
    """Its beginning and its end, where a traceback has its message."""
    if len(text) <= longest:
        return text
    tail = tail or longest // 4
    return f"{text[: longest - tail - 7]} [...] {text[-tail:]}"


def _bounded_arguments(call: Call, longest: int) -> str:
    """They stay JSON if cutting their long values is enough."""
    given = call.arguments
    if isinstance(given, dict):
        given = {
            name: bounded(v, longest) if isinstance(v, str) else v for name, v in given.items()
        }
    return bounded(as_text(given), 4 * longest)
