"""What every adapter does for one run: advise it, warn it and record it."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from hippostream_agent.background import sync_and_async
from hippostream_agent.bodies import plain
from hippostream_agent.calls import Call, as_warning
from hippostream_agent.client import Hippostream, failing_open

Message = TypeVar("Message")

NOTE = "hippostream_advice"
"""Under this name a history's metadata holds the advice that the model was shown."""

_labels: ContextVar[Mapping[str, Any]] = ContextVar("hippostream_labels")
_listeners: ContextVar[tuple[list[str], ...]] = ContextVar("hippostream_listeners", default=())


@contextmanager
def labelled(
    *,
    scope: str | None = None,
    data_subject: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    where: Mapping[str, Any] | None = None,
) -> Iterator[list[str]]:
    """Labels the runs that adapters begin in the block. Yields a list that gathers their ids."""
    given = {"scope": scope, "data_subject": data_subject, "metadata": metadata, "where": where}
    own = {name: plain(value) for name, value in given.items() if value is not None}
    run_ids: list[str] = []
    labels = _labels.set({**_labels.get({}), **own})
    listeners = _listeners.set((*_listeners.get(), run_ids))
    try:
        yield run_ids
    finally:
        _labels.reset(labels)
        _listeners.reset(listeners)


@dataclass
class Run:
    memory: Hippostream
    id: str
    labels: Mapping[str, Any]
    begun_at: float = field(default_factory=time.time)
    group: str | None = None
    warned: set[str] = field(default_factory=set)
    """The keys of the calls that a warning has stood in for."""
    instructions: str | None = None
    """The system prompt, where the framework keeps it apart from the messages."""
    tools: Sequence[Any] = ()
    unanswered: str | None = None
    """Advice to which the model has not yet replied. The gateway would not give it again."""
    _usage: dict[str, int] | None = None

    @classmethod
    def begin(cls, memory: Hippostream, scope: str | None, run_id: str | None = None) -> Self:
        run = cls(memory, run_id or uuid.uuid4().hex, {"scope": scope, **_labels.get({})})
        for run_ids in _listeners.get():
            run_ids.append(run.id)
        return run

    @sync_and_async
    async def advice(self, messages: Sequence[Any]) -> str | None:
        """Returns the advice for the next request to the model, which may repeat the last one."""
        self.unanswered = await self._ask(messages) or self.unanswered
        return self.unanswered

    def count(self, calls: Iterable[tuple[int, int]]) -> None:
        """Takes the tokens read and written by each of the run's calls of a model so far."""
        read, written = map(sum, zip((0, 0), *calls, strict=True))
        self._usage = {"prompt_tokens": read, "completion_tokens": written} if read else None

    def note(self) -> dict[str, str]:
        """Hands over the latest advice, as metadata for the history to keep."""
        advice, self.unanswered = self.unanswered, None
        return {NOTE: advice} if advice else {}

    @sync_and_async
    async def warning(self, earlier: Sequence[Any], call: Call) -> str | None:
        """A result to give in place of running the call. `earlier` ends before the call's reply."""
        if call.key in self.warned or not (text := await self._ask([*earlier, call.message])):
            return None
        self.warned.add(call.key)
        return as_warning(text)

    @sync_and_async
    async def record(self, messages: Sequence[Any]) -> None:
        if len(messages) > 1:  # a request that got no reply holds no step
            await self.memory.record.aio(
                **self._about(messages),
                group=self.group,
                metadata=self.labels.get("metadata"),
                usage=self._usage,
                begun_at=self.begun_at,
            )

    async def _ask(self, messages: Sequence[Any]) -> str | None:
        where = self.labels.get("where")
        advice = await self.memory.advise.aio(**self._about(messages), where=where)
        self.group = advice.group or self.group
        return advice.text

    def _about(self, messages: Sequence[Any]) -> dict[str, Any]:
        system = [{"role": "system", "content": self.instructions}] if self.instructions else []
        labels = {name: self.labels.get(name) for name in ("scope", "data_subject")}
        return {"messages": [*system, *messages], "run_id": self.id, "tools": self.tools, **labels}


def advised(
    prompt: Sequence[Message],
    advice: str | None,
    noted_on: Callable[[Message], str | None],
    with_advice: Callable[[Message, str], Message],
    is_thought: Callable[[Message], bool] = lambda _: False,
) -> list[Message]:
    """Returns a copy of the prompt with advice inside its last message, and earlier advice again.

    Some models refuse a user's message that follows a result, and some refuse their signed thinking
    once the text before it has changed. The notes on the replies travel with the caller's history,
    so any process can give that text again. A thought may stand before its reply.
    """
    messages = list(prompt)
    with failing_open("the advice was left out"):
        positions = [n for n, message in enumerate(prompt) if not is_thought(message)]
        notes = [*(noted_on(prompt[n]) for n in positions[1:]), advice]
        for n, text in zip(positions, notes, strict=False):
            if text:
                messages[n] = with_advice(prompt[n], text)
    return messages


def appended(content: Any, advice: str, block: Any) -> Any:
    """Adds advice to a text, or as the given block to a list of blocks."""
    return f"{content}\n\n{advice}" if isinstance(content, str) else [*content, block]


def since_last(is_request: Callable[[Message], bool], messages: Sequence[Message]) -> list[Message]:
    """A run begins at its user's request. The turns before that were runs of their own."""
    return list(messages[max((n for n, m in enumerate(messages) if is_request(m)), default=0) :])
