"""Waiting for workers, which may not be running."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from hippostream.errors import HippostreamError

log = logging.getLogger(__name__)

_HINT_AFTER = 30


@asynccontextmanager
async def patience(seconds: float, result: str, worker: str) -> AsyncIterator[Callable[[], None]]:
    """Give up after this long with no progress. Call what it yields to report some."""
    loop = asyncio.get_running_loop()
    advice = f"Check that `hippostream {worker}` or `hippostream up` is running"
    hint = loop.call_later(_HINT_AFTER, log.info, "No %s yet. %s.", result, advice)

    def progressed() -> None:
        hint.cancel()
        if not deadline.expired():
            deadline.reschedule(loop.time() + seconds)

    try:
        async with asyncio.timeout(seconds) as deadline:
            yield progressed
    except TimeoutError:
        raise HippostreamError(
            f"No {result} came for {seconds:g} s. {advice}; what was published stays queued."
        ) from None
    finally:
        hint.cancel()
