"""Running work that outages interrupt."""

import asyncio
import logging
import math
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

from hippostream.errors import Outage, Unexplained

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger(__name__)

_FIRST_DELAY = 0.25
_LONGEST_DELAY = 10.0
_UNEXPLAINED_TRIES = 5
_TICKS = 8

waits: ContextVar[dict[object, str] | None] = ContextVar("waits", default=None)
"""Where the outages that are being waited out are listed, for a worker's readiness."""
attempt_began: ContextVar[float] = ContextVar("attempt_began", default=math.inf)
"""When `retry_outages` last started the present work from its top."""
_is_patient = ContextVar("is_patient", default=True)


async def retry_outages(
    operation: Callable[P, Awaitable[T]], *args: P.args, **kwargs: P.kwargs
) -> T:
    """Repeat an idempotent operation until no outage stops it, or an error proves to be a bug."""
    delay, unexplained, this, listed = _FIRST_DELAY, 0, object(), waits.get()
    listed = {} if listed is None else listed
    try:
        while True:
            attempt = attempt_began.set(time.monotonic())
            try:
                return await operation(*args, **kwargs)
            except Outage as outage:
                unexplained = unexplained + 1 if isinstance(outage, Unexplained) else 0
                if unexplained == _UNEXPLAINED_TRIES:
                    raise RuntimeError(f"{outage} It did so {unexplained} times.") from outage
                if not unexplained and not _is_patient.get():
                    raise
                if str(outage) not in listed.values():
                    log.warning("%s Waiting for it.", outage)
                listed[this] = str(outage)
                await asyncio.sleep(outage.retry_after + random.uniform(delay / 2, delay))
                delay = min(delay * 2, _LONGEST_DELAY)
            finally:
                attempt_began.reset(attempt)
    finally:
        listed.pop(this, None)


@contextmanager
def impatiently() -> Iterator[None]:
    """In the block, `retry_outages` raises an outage in place of waiting."""
    token = _is_patient.set(False)
    try:
        yield
    finally:
        _is_patient.reset(token)


class _Countdown:
    """The time passes in ticks, so that a stall of our own process is not blamed on a service.

    A closure that called itself would keep each task's result until the next garbage collection.
    """

    def __init__(self, seconds: float, limit: asyncio.Timeout) -> None:
        self._loop, self._limit, self._pause = asyncio.get_running_loop(), limit, seconds / _TICKS
        self._tick(_TICKS)

    def stop(self) -> None:
        self._timer.cancel()

    def _tick(self, left: int) -> None:
        if left:
            self._timer = self._loop.call_later(self._pause, self._tick, left - 1)
        else:
            self._limit.reschedule(self._loop.time())


@asynccontextmanager
async def answering_within(seconds: float, service: str, address: str = "") -> AsyncIterator[None]:
    """A service that is frozen refuses nothing."""
    countdown = _Countdown(seconds, limit := asyncio.timeout(None))
    try:
        async with limit:
            yield
    except TimeoutError:
        silence, where = f"has not answered for {seconds:g} s", address and f" at {address}"
        public = f"{service} {silence}" if address else None
        raise Outage(f"{service}{where} {silence}.", public=public) from None
    finally:
        countdown.stop()


@asynccontextmanager
async def together() -> AsyncIterator[asyncio.TaskGroup]:
    """A task group that raises the first failure as it is, since that one stopped the rest."""
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
