"""Publishes the pieces of the proxy's runs in the background, so that no request waits for Kafka.

Redis has each piece before its reply ends, and until Kafka has it. So the pieces of a gateway that
is killed are published by a stream worker.
"""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import NoReturn

from hippostream.client import Client
from hippostream.errors import HippostreamError
from hippostream.memory import Memory
from hippostream.runtime.unpublished import MOST_AT_ONCE, without_the_forgotten
from hippostream.schemas.pieces import TimedPiece
from hippostream.telemetry.metrics import PROXY_RUNS
from hippostream.timings import Timings

log = logging.getLogger(__name__)

RETRY_AFTER_S = 2
MOST_BYTES = 128 * 2**20

_LINGER_S = 0.2  # a busy gateway pays once for many pieces


@dataclass(eq=False, slots=True)
class Waiting:
    timed: TimedPiece
    size: int
    is_safe: bool = False
    """Whether Redis or Kafka has it."""
    was_delayed: bool = False


class Outbox:
    def __init__(self, client: Client, memory: Memory) -> None:
        self._client, self._memory, self._timings = client, memory, client.settings.timings
        self._queue, self._bytes, self._has_new = deque[Waiting](), 0, asyncio.Event()

    @property
    def is_full(self) -> bool:
        return self._bytes > MOST_BYTES

    def add(self, pieces: Sequence[Waiting]) -> None:
        self._queue += pieces
        self._bytes += sum(each.size for each in pieces)
        self._has_new.set()

    async def run(self) -> NoReturn:
        while True:
            await self._has_new.wait()
            await asyncio.sleep(_LINGER_S)
            self._has_new.clear()
            while not await self._publish_all():
                await asyncio.sleep(RETRY_AFTER_S)

    async def aclose(self) -> None:
        await self._publish_all()
        if lost := sum(not each.is_safe for each in self._queue):
            log.warning("%d pieces of runs are lost, as neither Kafka nor Redis took them.", lost)

    async def _publish_all(self) -> bool:
        """Returns whether Kafka has taken all that were waiting."""
        for _ in range(0, len(self._queue), MOST_AT_ONCE):
            batch = [*islice(self._queue, MOST_AT_ONCE)]
            try:
                await self._publish([each.timed for each in batch])
            except (HippostreamError, TimeoutError):
                for each in self._queue:
                    PROXY_RUNS.labels("delayed").inc(not each.was_delayed)
                    each.was_delayed = True
                return False
            for each in batch:
                each.is_safe = True
                self._bytes -= self._queue.popleft().size
        return True

    async def _publish(self, pieces: list[TimedPiece]) -> None:
        wanted = pieces
        async with if_redis_answers(self._timings):
            wanted = await without_the_forgotten(self._memory, pieces)
        async with asyncio.timeout(self._timings.kafka_patience):
            await self._client.publish_at(wanted, are_masked=True)
        PROXY_RUNS.labels("published").inc(len(wanted))
        async with if_redis_answers(self._timings):
            await self._memory.runs.unpublished.remove(pieces)


@asynccontextmanager
async def if_redis_answers(timings: Timings) -> AsyncIterator[None]:
    with suppress(HippostreamError, TimeoutError):
        async with asyncio.timeout(timings.run_lookup_patience):
            yield
