"""Starts the work whose turn has come, each piece in a task of its own."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

from hippostream.runtime.fairness.backlog import Backlog
from hippostream.runtime.fairness.lines import Lines, Ticket

Choice = Callable[[Lines, Collection[list[Ticket]]], list[Ticket]]
"""Given the work in hand, takes the next piece from the lines. None is taken if none may start."""
Work = Callable[[list[Ticket]], Coroutine[Any, Any, float | None]]
"""Returns the seconds after which it is to be done again, if it is."""


@dataclass
class Serving:
    backlog: Backlog
    choose: Choice
    work: Work
    drain_time: float
    in_hand: dict[asyncio.Task[float | None], list[Ticket]] = field(default_factory=dict)
    ended: int = 0
    """How many pieces of work have come to an end."""
    _pauses: int = 0

    async def run(self) -> NoReturn:
        """Raises what the work raises. Work in hand goes on when this ends."""
        backlog = self.backlog
        while True:
            backlog.changed.clear()
            for task in [task for task in self.in_hand if task.done()]:
                self._end(task)
            while not self._pauses and (next_ := self.choose(backlog.lines, self.in_hand.values())):
                task = asyncio.create_task(self.work(next_))
                task.add_done_callback(lambda _: backlog.changed.set())
                self.in_hand[task] = next_
            await backlog.changed.wait()

    @asynccontextmanager
    async def drained(self) -> AsyncIterator[None]:
        """Nothing starts in the block. Work that waits out an outage is dropped before it."""
        self._pauses += 1
        try:
            if self.in_hand:
                _, unfinished = await asyncio.wait(self.in_hand, timeout=self.drain_time)
                for task in unfinished:
                    task.cancel()
            yield
        finally:
            self._pauses -= 1
            self.backlog.changed.set()

    def _end(self, task: asyncio.Task[float | None]) -> None:
        tickets = self.in_hand.pop(task)
        pause = None if task.cancelled() else task.result()
        self.ended += not task.cancelled()
        if pause is None:
            self.backlog.finish(tickets)
        else:
            for ticket in tickets:
                self.backlog.postpone(ticket, pause)
