"""How far the stream workers have come, for readers that must not wait for Kafka."""

import asyncio
import math
import time
from contextlib import suppress

from hippostream.errors import Outage
from hippostream.kafka.log import Log
from hippostream.schemas.offsets import Offsets

_REFRESH_AFTER = 2
_TOO_OLD = 10


class Acknowledged:
    """Offsets only grow, so Redis must hold at least what was last heard of."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._offsets: Offsets = {}
        self._asked_at = -math.inf
        self._asking: asyncio.Task[None] | None = None
        self._deadline = 0.0

    async def offsets(self) -> Offsets:
        now = time.monotonic()
        if now - self._asked_at > _REFRESH_AFTER and (not self._asking or self._asking.done()):
            is_too_old = now - self._asked_at > _TOO_OLD
            self._deadline = now + self._log.timings.acknowledged_wait * is_too_old
            self._asked_at, self._asking = now, asyncio.create_task(self._ask())
        if self._asking and not self._asking.done() and now < self._deadline:
            await asyncio.wait([self._asking], timeout=self._deadline - now)
        return self._offsets

    async def close(self) -> None:
        if self._asking:
            self._asking.cancel()
            await asyncio.wait([self._asking])

    async def _ask(self) -> None:
        with suppress(Outage):
            self._offsets = await self._log.committed()
