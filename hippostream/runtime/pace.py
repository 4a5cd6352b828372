"""Chores, which are done less often while a process has no work."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

from hippostream.outages import retry_outages
from hippostream.timings import Timings


class Pace:
    def __init__(self, timings: Timings) -> None:
        self.timings = timings
        self._stirred_at = time.monotonic()
        self._stirring = asyncio.Event()

    def stir(self) -> None:
        """Something has happened, so the chores are due at their own intervals again."""
        self._stirred_at = time.monotonic()
        self._stirring.set()
        self._stirring.clear()

    async def repeat(
        self,
        chore: Callable[[], Awaitable[object]],
        every: float | None = None,
        *,
        slackens: bool = True,
    ) -> NoReturn:
        every = self.timings.chore_interval if every is None else every
        while True:
            running = asyncio.create_task(retry_outages(chore))
            try:
                await asyncio.wait([running])
            finally:  # aiokafka swallows a cancellation that comes while it closes a connection
                while running.cancel():
                    await asyncio.wait([running], timeout=1)
            running.result()
            await asyncio.sleep(every)
            if slackens and time.monotonic() - self._stirred_at > self.timings.idle_after:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self.timings.idle_interval - every):
                        await self._stirring.wait()
