"""A run as data: what was asked, and each step with its call, its result and its outcome."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, NamedTuple

from hippostream.runs.values import as_text, bounded
from hippostream.schemas import Refusal

_LONGEST_TASK = 1000
_GREETING = re.compile(
    r"(?:hi|hello|hey|good \w+|greetings|help)\b(?:\W+\w+){0,3}\W*", re.IGNORECASE
)

CallOutcome = Literal["worked", "failed", "refused", "not_run"]


class Call(NamedTuple):
    tool: str
    arguments: Any
    """Parsed JSON, or else the bare string that the tool was given."""
    id: str | None = None
    written: str | None = None
    """How the model wrote the call, if that was in a notation of its own such as `Search[x]`."""

    def repeats(self, other: "Call") -> bool:
        return self.tool == other.tool and self.arguments == other.arguments

    def shortened(self, longest: int) -> "Call":
        """Cuts each long value. The arguments become a text if they are still far too long."""
        given = self.arguments
        if isinstance(given, dict):
            given = {n: bounded(v, longest) if isinstance(v, str) else v for n, v in given.items()}
        if len(text := as_text(given)) > 4 * longest:
            given = bounded(text, 4 * longest)
        written = self.written and bounded(self.written, 4 * longest)
        return self._replace(arguments=given, written=written)


class Result(NamedTuple):
    """A tool's reply. Its flag, its exit code and its outcome are None unless they are stated."""

    text: str
    call_id: str | None = None
    is_error: bool | None = None
    exit_code: int | None = None
    outcome: CallOutcome | None = None


Judge = Callable[[Call, Result], CallOutcome]


@dataclass(eq=False, slots=True)
class Step:
    """What the agent did once: it replied, or it thought and made one call."""

    heard: list[str] = field(default_factory=list)
    """What the user said since the step before. The first step heard only the run's request."""
    words: list[str] = field(default_factory=list)
    call: Call | None = None
    result: Result | None = None
    outcome: CallOutcome | None = None
    """It is None until the call has a result."""
    is_parallel: bool = False
    """Whether the call was made together with that of the step before."""

    @property
    def failed(self) -> bool:
        """Whether the call has a result, and for whatever reason did not work."""
        return self.outcome not in (None, "worked")

    @property
    def result_text(self) -> str:
        return self.result.text if self.result else ""

    def repeats(self, other: "Step") -> bool:
        """Whether it is the same call, with the same result."""
        if not (self.call and self.result and other.call and other.result):
            return False
        return self.call.repeats(other.call) and self.result.text == other.result.text


@dataclass(eq=False)
class Run:
    request: str = ""
    """What the user said before the first step. It is empty if the messages lack that."""
    steps: list[Step] = field(default_factory=list)
    heard: list[str] = field(default_factory=list)
    """What the user has said since the last step."""
    tools: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    """The JSON schema of each tool's parameters, which is empty if only the name is known."""
    advice: list[str] = field(default_factory=list)
    """Our own advice, which the messages held. No step holds it."""
    instructions: str = ""
    """The system prompts. They are never stored."""
    latest_calls: list[Step] = field(default_factory=list)
    """The last calls that were made together."""
    ends_with_a_result: bool = False
    """The last message holds a result, perhaps with some words such as a harness's reminder."""
    unplaced: Counter[str] = field(default_factory=Counter)
    """It counts by name what looked like a call or a result, and fitted no step."""

    @property
    def said(self) -> list[str]:
        """What the user has said, with one text for each time that they spoke."""
        later = [*(step.heard for step in self.steps), self.heard]
        return [text for text in (self.request, *map("\n\n".join, later)) if text]

    @property
    def task(self) -> str:
        return task_of(self.said)

    @property
    def is_at_start(self) -> bool:
        """Whether the user has just said what they want. A greeting and its reply may precede."""
        if not self.steps:
            return bool(self.request)
        has_only_greeted = not any(step.call or step.heard for step in self.steps)
        return bool(self.heard) and has_only_greeted and is_greeting(self.request or "Hello")

    def check(self) -> None:
        """Raises a `Refusal` unless there is something to learn from: a request and a step."""
        if not self.request:
            raise no_request()
        if not self.steps:
            raise Refusal("invalid_event", "there is no step in it: no reply, and no tool call")


def no_request() -> Refusal:
    return Refusal("invalid_event", "messages need a user's request, or else a problem")


def task_of(said: Iterable[str]) -> str:
    """Returns what a user asked for: their first words, and the next ones if those only greeted."""
    first, *later = [*islice(filter(None, said), 2)] or [""]
    return bounded(" ".join([first, *later]) if is_greeting(first) else first, _LONGEST_TASK)


def is_greeting(text: str) -> bool:
    return _GREETING.fullmatch(text.strip()) is not None
