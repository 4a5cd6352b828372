"""Keeps what was made of a request's messages, as its run's next request brings them all again."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

from hippostream.privacy.redaction import Redactor
from hippostream.proxy.replies import Json
from hippostream.runs.reader import RunReader
from hippostream.schemas.wire import check_depth

_LIFETIME_S = 60  # short, since forgetting a person does not reach in here
_MOST_BYTES = 32 * 2**20
_LEAST_SIZE = 4096  # what a history takes beside its text


@dataclass(slots=True)
class Message:
    given: Json
    start: str
    end: str
    """A *place*, as `start` is: a hash of the conversation up to there."""
    is_spoken: bool
    size: int
    last_marks: tuple[object, ...] = ()
    """The last two of the conversation up to its end."""
    _masked: Json | None = None

    def masked(self, redactor: Redactor) -> Json:
        """Raises a `Refusal` if it is nested too deeply for an event."""
        if self._masked is None:
            check_depth({"messages": [self.given]})
            counts: Counter[str] = Counter()
            masked = redactor.value(self.given, counts)
            self._masked = masked if counts else self.given
        return self._masked


@dataclass
class History:
    messages: list[Message] = field(default_factory=list)
    readers: dict[str | None, RunReader] = field(default_factory=dict)
    """By the failure pattern that each reads with."""


class Histories:
    """Each is kept under the reply that it got. Whoever takes one must check that it is theirs."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], tuple[History, int, asyncio.TimerHandle]] = {}
        self._bytes = 0

    def keep(self, tenant: str, reply: str, history: History) -> None:
        self.take(tenant, reply)
        size = _LEAST_SIZE + sum(message.size for message in history.messages)
        if size > _MOST_BYTES // 4:
            return
        expiry = asyncio.get_running_loop().call_later(_LIFETIME_S, self.take, tenant, reply)
        self._kept[tenant, reply] = history, size, expiry
        self._bytes += size
        while self._bytes > _MOST_BYTES:
            self.take(*next(iter(self._kept)))

    def take(self, tenant: str, reply: str) -> History:
        """An empty one, if none is kept."""
        if not (kept := self._kept.pop((tenant, reply), None)):
            return History()
        history, size, expiry = kept
        expiry.cancel()
        self._bytes -= size
        return history
