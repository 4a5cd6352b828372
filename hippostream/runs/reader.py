"""Reads messages into a run, and of a run that grows only those that are new."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import compress, count
from operator import is_not
from typing import Any

from hippostream.runs.building import RunBuilder
from hippostream.runs.formats import format_by_replies, read_parts, stands_alone
from hippostream.runs.model import Judge, Run
from hippostream.schemas import Refusal

_MOST_REWOUND = 16


class RunReader:
    """Reads a run all at once or as it grows, with the same result."""

    def __init__(
        self,
        judge: Judge,
        tools: Mapping[str, Mapping[str, Any]] | None = None,
        request: str | None = None,
    ) -> None:
        """`request` stands in for an opening request that the messages lack."""
        self._beginning = RunBuilder(judge, Run(request or "", tools=dict(tools or {})))
        self._messages: list[Any] = []
        self._begin()

    @property
    def run(self) -> Run:
        return self._builder.run

    def take(self, messages: Sequence[Any]) -> Run:
        """Reads the messages that follow those taken so far. A `Refusal` empties the reader."""
        if not messages:
            return self.run
        if self._messages and not self._can_go_on_with(messages):
            messages = [*self._messages, *messages]
            self._begin()
        context = self._context(len(self._messages), messages[0])
        try:
            known = len(read_parts(context)) if context else 0
            for part in read_parts([*context, *messages])[known:]:
                self._builder.take(part)
        except Refusal:
            self._begin()
            raise
        self._messages += messages
        return self.run

    def follow(self, conversation: Sequence[Any]) -> Run:
        """Takes the whole conversation, as a request to a model has it, and reads what is new."""
        self._keep_intact(conversation)
        # A harness may still drop its latest calls, or rewrite their results.
        cut = _last_reply(conversation, len(conversation))
        if cut >= len(self._messages) and self._can_go_on_with(conversation[len(self._messages) :]):
            self.take(conversation[len(self._messages) : cut])
            if self._builder.is_settled:
                self._earlier.append((cut, self._builder.copy()))
        return self.take(conversation[len(self._messages) :])

    def unread(self, conversation: Sequence[Any]) -> Sequence[Any]:
        """Gives the messages that `follow`, which must come next, has to read or to read again."""
        self._keep_intact(conversation)
        new = conversation[len(self._messages) :]
        return new if self._messages and self._can_go_on_with(new) else conversation

    def _keep_intact(self, conversation: Sequence[Any]) -> None:
        if (intact := self._intact(conversation)) < len(self._messages):
            self._rewind(intact)
        self._messages = list(conversation[: len(self._messages)])

    def _begin(self) -> None:
        self._builder, self._messages = self._beginning.copy(), []
        self._earlier = deque[tuple[int, RunBuilder]](maxlen=_MOST_REWOUND)
        """The run as it was before its latest replies, each time with its count of messages."""
        self._checked = 0
        """How many of the messages are known not to change how earlier ones are read."""
        self._sign: int | None = None
        """The number of the first message that shows a format which goes by replies."""

    def _intact(self, conversation: Sequence[Any]) -> int:
        """Counts the messages at the beginning that are still read as they were."""
        for number in compress(count(), map(is_not, self._messages, conversation)):
            was, now = self._messages[number], conversation[number]
            if was != now and not self._are_read_alike(number, was, now):
                return number
        return min(len(self._messages), len(conversation))

    def _are_read_alike(self, number: int, was: Any, now: Any) -> bool:
        """A client may change what is not read, as when it moves the mark for a prompt cache."""
        if not all(stands_alone(each) for each in (was, now)):
            found = format_by_replies(was)
            if not found or found is not format_by_replies(now) or not self._can_go_on_with([]):
                return False
        context = self._context(number, was)
        return read_parts([*context, was]) == read_parts([*context, now])

    def _rewind(self, intact: int) -> None:
        while self._earlier and self._earlier[-1][0] > intact:
            self._earlier.pop()
        if not self._earlier or not self._can_go_on_with([]):
            return self._begin()
        taken, self._builder = self._earlier.pop()
        if self._sign is not None and self._sign >= taken:
            return self._begin()
        self._messages, self._checked = self._messages[:taken], taken
        return None

    def _can_go_on_with(self, messages: Sequence[Any]) -> bool:
        unchecked = [*self._messages[self._checked :], *messages]
        for number, message in enumerate(unchecked, self._checked):
            if stands_alone(message):
                continue
            if not (found := format_by_replies(message)):
                return False
            if self._sign is None and number < len(self._messages):
                self._sign = number
            if self._sign is None or found is not format_by_replies(self._messages[self._sign]):
                return False
        self._checked += len(unchecked)
        return True

    def _context(self, number: int, message: Any) -> list[Any]:
        """Gives the earlier messages on which the reading of the one with this number depends."""
        if self._sign is None:
            return []
        start = number if _is_reply(message) else _last_reply(self._messages, number)
        return [self._messages[self._sign], *self._messages[start:number]]


def _last_reply(messages: Sequence[Any], end: int) -> int:
    """Gives the number of the model's last message before `end`, or else 0."""
    return next((n for n in reversed(range(end)) if _is_reply(messages[n])), 0)


def _is_reply(message: object) -> bool:
    return isinstance(message, dict) and message.get("role") == "assistant"
