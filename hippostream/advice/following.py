"""Keeps what has been read of a run from one request to the next, so that a step is read once."""

import asyncio
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from cachetools import TTLCache

from hippostream.actions.reading import run_reader
from hippostream.lessons.history import History
from hippostream.runs.model import Run

T = TypeVar("T")

_LIFETIME_S = 600  # a model may think for minutes
_MOST_BYTES = 64 * 2**20  # of requests, which take up to seven times as much once they are read
_BYTES_BESIDE_A_MESSAGE = 1024
_MOST_READ_INLINE = 64  # messages or steps; more are read in a thread


class Follower:
    """Only one request at a time may use it."""

    def __init__(self) -> None:
        self.size = 0
        """Roughly how many bytes the run's messages and tools have."""
        self._options: object = None
        self._reader = run_reader()
        self._history: History | None = None

    @property
    def run(self) -> Run:
        return self._reader.run

    async def read(self, messages: Sequence[Any], tools: object, pattern: str | None) -> Run:
        """A result that matches the pattern has not worked."""
        if self._options != (tools, pattern):
            self._options = tools, pattern
            self._reader = run_reader(tools=tools, failure_pattern=pattern)
        if len(unread := self._reader.unread(messages)) == len(messages):
            self.size = len(str(tools))
        self.size += len(str(unread)) + _BYTES_BESIDE_A_MESSAGE * len(unread)
        return await _aside_if_many(len(unread), partial(self._reader.follow, messages))

    async def history(self, run: Run, scope: str, data_subject: str | None) -> History:
        earlier = self._history
        new = len(run.steps) - (earlier.steps_kept_for(run) if earlier else 0)
        self._history = await _aside_if_many(
            new, partial(History, run, scope, data_subject, earlier)
        )
        return self._history


class RunCache(TTLCache[Hashable, T]):
    """Holds the text of runs that go on. No forgetting reaches in here, so it lets go by itself."""

    def __init__(self, size_of: Callable[[T], int]) -> None:
        super().__init__(_MOST_BYTES, _LIFETIME_S, getsizeof=size_of)
        self._is_sweeping = False

    def keep(self, key: Hashable, value: T) -> None:
        self.pop(key, None)
        if self.getsizeof(value) <= self.maxsize // 4:
            self[key] = value
        if not self._is_sweeping:
            self._sweep()

    def _sweep(self) -> None:
        """The cache itself lets go only when it is next used."""
        self.expire()
        self._is_sweeping = bool(self)
        if self._is_sweeping:
            asyncio.get_running_loop().call_later(self.ttl / 10, self._sweep)


class Followers:
    """Those of the runs that ask for advice under an id."""

    def __init__(self) -> None:
        self._kept = RunCache[Follower](lambda follower: follower.size)

    @contextmanager
    def of(self, tenant: str, run_id: str | None) -> Iterator[Follower]:
        """A request that fails or is cancelled may leave it half way, so then it is not kept."""
        yield (follower := self._kept.pop((tenant, run_id), None) or Follower())
        if run_id:
            self._kept.keep((tenant, run_id), follower)


async def _aside_if_many(count: int, work: Callable[[], T]) -> T:
    return work() if count <= _MOST_READ_INLINE else await asyncio.to_thread(work)
