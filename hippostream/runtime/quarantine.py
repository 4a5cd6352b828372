"""Finds the record that kills every worker that takes it, so that it can be refused.

A count in Redis is raised while a record is in hand, and only a death leaves it raised. Records
that have seen two deaths are tried alone. One that sees two more is to blame.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from hippostream.bookkeeping.workers import Bookkeeping
from hippostream.errors import Outage, Refusal
from hippostream.kafka.records import Record
from hippostream.outages import impatiently, retry_outages

Handler = Callable[[Sequence[Record]], Awaitable[None]]
Refuser = Callable[[Record, Refusal], Awaitable[None]]

_DEATHS_TOLERATED = 2
_LONG = 5
_WAIT_WHEN_STOPPING = 2


class Quarantine:
    """One for all of a process's consumers, since any of them can kill it."""

    def __init__(self, bookkeeping: Bookkeeping) -> None:
        self._bookkeeping = bookkeeping
        self._one_trial = asyncio.Lock()
        self._closed_until = 0.0
        self._in_hand: set[asyncio.Future[None]] = set()
        self._long_lasting: set[asyncio.Future[None]] = set()

    async def guard(
        self, records: Sequence[Record], handle: Handler, refuse: Refuser, *, is_new: bool = False
    ) -> None:
        """`is_new` says that no worker can have had them before, and saves the counting."""
        async with self.in_company():
            if is_new:
                return await handle(records)
            async with self._counted([record.reference for record in records]) as deaths:
                if deaths < _DEATHS_TOLERATED:
                    return await handle(records)
        for record in records:
            # An outage ends a trial, or a worker that is killed while it waits would count.
            if not await retry_outages(self._survives, record, handle):
                message = f"{_DEATHS_TOLERATED} workers died while they worked on it alone"
                await refuse(record, Refusal("kills_worker", message, retryable=True))
        return None

    async def _survives(self, record: Record, handle: Handler) -> bool:
        async with self._alone(), self._counted([f"{record.reference}:alone"]) as deaths:
            if deaths < _DEATHS_TOLERATED:
                with impatiently():
                    await handle([record])
            return deaths < _DEATHS_TOLERATED

    @asynccontextmanager
    async def _counted(self, names: list[str]) -> AsyncIterator[int]:
        """Yields the most deaths that any of them has seen. A bug's exception is one."""
        change = partial(self._bookkeeping.count_deaths, names)
        deaths = await retry_outages(change, +1)
        try:
            yield deaths
        except Outage:
            await retry_outages(change, -1)
            raise
        except asyncio.CancelledError:
            with suppress(Outage, TimeoutError):
                await asyncio.wait_for(change(-1), _WAIT_WHEN_STOPPING)
            raise
        await retry_outages(change, -1)

    @asynccontextmanager
    async def in_company(self) -> AsyncIterator[None]:
        """Keeps work that may kill the process from running beside a record on trial."""
        while (wait := self._closed_until - time.monotonic()) > 0:
            await asyncio.sleep(min(wait, 0.1))
        self._in_hand.add(done := asyncio.Future[None]())
        try:
            yield
        finally:
            self._in_hand.remove(done)
            done.set_result(None)

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Work that has gone on for long, such as an LLM call, is not what kills."""
        async with self._one_trial:
            try:
                self._closed_until = math.inf
                if recent := self._in_hand - self._long_lasting:
                    await asyncio.wait(recent, timeout=_LONG)
                self._long_lasting = set(self._in_hand)
                self._closed_until = time.monotonic() + _LONG
                yield
            finally:
                self._closed_until = 0
