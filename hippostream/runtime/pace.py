"""Chores, which are done less often while a process has no work."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

from hippostream.outages import outlast

_IDLE_AFTER = 60
_IDLE_INTERVAL = 30


class Pace:
    def __init__(self) -> None:
        self._stirred_at = time.monotonic()
        self._stirring = asyncio.Event()

    def stir(self) -> None:
        """Something has happened, so the chores are due at their own intervals again."""
        self._stirred_at = time.monotonic()
        self._stirring.set()
        self._stirring.clear()

    async def repeat(
        self, chore: Callable[[], Awaitable[object]], every: float = 2, *, slackens: bool = True
    ) -> NoReturn:
        while True:
            running = asyncio.create_task(outlast(chore))
            try:
                await asyncio.wait([running])
            finally:  # aiokafka swallows a cancellation that comes while it closes a connection
                while running.cancel():
                    await asyncio.wait([running], timeout=1)
            running.result()
            await asyncio.sleep(every)
            if slackens and time.monotonic() - self._stirred_at > _IDLE_AFTER:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_IDLE_INTERVAL - every):
                        await self._stirring.wait()
