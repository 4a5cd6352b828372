"""Keeps a slow or failing memory from stopping an agent."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from hippostream.errors import Outage
from hippostream.telemetry.metrics import PROXY_SKIPPED

log = logging.getLogger(__name__)

T = TypeVar("T")

_LONGEST_SHUNNED = 5


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._overdue: dict[asyncio.Task[Any], float] = {}

    def from_now(self) -> float:
        return time.monotonic() + self._seconds

    async def wait(self, work: Callable[[], Coroutine[Any, Any, T]], until: float) -> T:
        """Raises an `Outage` at the deadline. The work goes on, and leaves nothing half done.

        While earlier work is stuck, new work is not begun, and its caller does not wait at all.
        """
        now = time.monotonic()
        if now >= until or any(now - since < _LONGEST_SHUNNED for since in self._overdue.values()):
            raise self._outage()
        task = asyncio.create_task(work())
        task.add_done_callback(self._forget)
        try:
            await asyncio.wait([task], timeout=until - now)
        finally:
            if not task.done():
                self._overdue[task] = time.monotonic() if time.monotonic() >= until else 0
        if not task.done():
            raise self._outage()
        return task.result()

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._overdue.pop(task, None)
        if not task.cancelled():
            task.exception()  # its caller has been told, or has gone on without it

    def _outage(self) -> Outage:
        return Outage(f"The memory has not answered the proxy within {self._seconds:g} s.")


@contextmanager
def failing_open(part: str) -> Iterator[None]:
    """Whatever goes wrong in the block, the agent's request goes on."""
    try:
        yield
    except Outage as outage:
        PROXY_SKIPPED.labels(part, "outage").inc()
        log.debug("%s", outage)  # the health checks say it once, and not for each request
    except Exception as error:  # noqa: BLE001 - a body may hold anything
        PROXY_SKIPPED.labels(part, "unreadable").inc()
        log.warning("The proxy went on without its %s, after a %s.", part, type(error).__name__)
