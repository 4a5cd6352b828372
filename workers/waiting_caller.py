"""Solves a problem whose caller is waiting: passes on each final step, and ends if they go."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from hippostream.bookkeeping.chat_progress import Progress
from hippostream.errors import Outage
from hippostream.memory import Memory
from hippostream.outages import together
from hippostream.reasoning.loop import Listener
from hippostream.reasoning.solver import Solved
from hippostream.schemas import Answer, Error, Problem
from hippostream.text.final_answer import spoken
from hippostream.workers.masking import Masking

_CHECK_INTERVAL = 0.25


class _CallerGone(Exception):
    pass


@dataclass
class WaitingCaller:
    """The reply so far and the caller's leaving both pass through Redis. No outage stops work."""

    solving: Callable[[Listener | None], Awaitable[Solved]]
    model: str
    memory: Memory
    problem: Problem
    problem_id: str
    _replies: asyncio.Queue[str | None] = field(default_factory=asyncio.Queue)
    """Each is the reply so far, and None is the end."""

    async def solve(self) -> Solved:
        listener = self._replies.put_nowait if self.problem.caller == "reading" else None
        try:
            await self._require_caller()
            async with together() as tasks:
                tasks.create_task(self._keep_in_touch())
                solved = await self.solving(listener)
                self._replies.put_nowait(None)
        except _CallerGone:
            error = Error(code="abandoned", message="the caller has gone", retryable=True)
            failed = Answer(
                problem_id=self.problem_id, tenant=self.problem.tenant, status="failed", error=error
            )
            solved = Solved(failed, [])
        if listener:
            with suppress(Outage):
                await self.memory.progress.delete(self.problem.tenant, self.problem_id)
        return solved

    async def _require_caller(self) -> None:
        with suppress(Outage):
            if await self.memory.progress.is_abandoned(self.problem.tenant, self.problem_id):
                raise _CallerGone

    async def _keep_in_touch(self) -> None:
        """It ends by itself, since Redis's client can swallow a cancellation."""
        task = asyncio.current_task()
        while task and not task.cancelling():
            with suppress(TimeoutError):
                async with asyncio.timeout(_CHECK_INTERVAL):
                    reply = await self._replies.get()
                if reply is None:
                    return
                if not self._replies.empty():  # a longer one is next
                    continue
                await self._pass_on(reply)
            await self._require_caller()

    async def _pass_on(self, reply: str) -> None:
        if text := Masking(self.memory.redactor).text(spoken(reply)):
            progress = Progress(model=self.model, reply=text)
            with suppress(Outage):
                await self.memory.progress.set(self.problem.tenant, self.problem_id, progress)
