"""Waiting for a service to come back."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from hippostream.errors import Outage

T = TypeVar("T")

log = logging.getLogger(__name__)

_FIRST_DELAY = 0.25
_LONGEST_DELAY = 10.0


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
