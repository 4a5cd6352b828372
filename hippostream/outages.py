"""Running work that outages interrupt."""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NoReturn, TypeVar

from hippostream.errors import Outage

T = TypeVar("T")

log = logging.getLogger(__name__)

_FIRST_DELAY = 0.25
_LONGEST_DELAY = 10.0
_CHORE_INTERVAL = 2.0


async def outlast(operation: Callable[[], Awaitable[T]]) -> T:
    """Repeat an idempotent operation until no outage stops it. Only cancelling ends the wait."""
    delay, reported = _FIRST_DELAY, None
    while True:
        try:
            return await operation()
        except Outage as outage:
            if str(outage) != reported:
                log.warning("%s Waiting for it.", reported := str(outage))
            await asyncio.sleep(max(outage.retry_after, random.uniform(delay / 2, delay)))
            delay = min(delay * 2, _LONGEST_DELAY)


async def repeat(chore: Callable[[], Awaitable[object]]) -> NoReturn:
    while True:
        await outlast(chore)
        await asyncio.sleep(_CHORE_INTERVAL)


@asynccontextmanager
async def together() -> AsyncIterator[asyncio.TaskGroup]:
    """A task group that raises the first failure as it is, since that one stopped the rest."""
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
