"""Keeps a slow or failing memory from stopping an agent."""

import asyncio
import math
import time
from collections.abc import Coroutine, Hashable
from functools import partial
from typing import Any, TypeVar

from cachetools import TTLCache

from hippostream.errors import Outage

T = TypeVar("T")

_STUCK_FOR_S = 5
_SHARE_WHILE_STUCK = 0.05
_MOST_AT_WORK = 10_000


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._at_work: set[asyncio.Task[Any]] = set()
        self._stuck = TTLCache[Hashable, bool](_MOST_AT_WORK, _STUCK_FOR_S)

    def from_now(self) -> float:
        return time.monotonic() + self._seconds

    async def wait(
        self, work: Coroutine[Any, Any, T], owner: Hashable, until: float = math.inf
    ) -> T:
        """Raises an `Outage` at the deadline. The work goes on, and leaves nothing half done.

        An owner who has missed a deadline waits only briefly, until some work of theirs succeeds.
        """
        if len(self._at_work) >= _MOST_AT_WORK:
            work.close()
            raise self._outage()
        self._at_work.add(task := asyncio.create_task(work))
        task.add_done_callback(partial(self._note_end, owner))
        was_stuck = owner in self._stuck
        longest = self._seconds * (_SHARE_WHILE_STUCK if was_stuck else 1)
        await asyncio.wait([task], timeout=min(longest, until - time.monotonic()))
        if task.done():
            return task.result()
        if not was_stuck:
            self._stuck[owner] = True
        raise self._outage()

    async def finish(self, longest: float) -> None:
        """Waits for the work that has missed its deadline."""
        if self._at_work:
            await asyncio.wait(self._at_work, timeout=longest)

    def _note_end(self, owner: Hashable, task: asyncio.Task[Any]) -> None:
        self._at_work.remove(task)
        if not task.cancelled() and not task.exception():
            self._stuck.pop(owner, None)

    def _outage(self) -> Outage:
        return Outage(f"The memory has not answered the proxy within {self._seconds:g} s.")
