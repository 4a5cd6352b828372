"""The tokens and the time that one problem may use, over all its LLM calls."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from hippostream.errors import Outage
from hippostream.models.llm import Meter
from hippostream.schemas import Error, Problem, Usage


class ProblemFailure(Exception):
    """Ends the work on a problem with a failed answer."""

    def __init__(self, code: str, message: str, *, retryable: bool = False) -> None:
        super().__init__(message)
        self.error = Error(code=code, message=message, retryable=retryable)


class Budget:
    def __init__(self, problem: Problem, default_max_tokens: int, seconds_used: float = 0) -> None:
        self._problem = problem
        self._max_tokens = problem.max_tokens or default_max_tokens
        self._meters: list[Meter] = []
        self._seconds_used = seconds_used

    @property
    def tokens_left(self) -> int:
        return self._max_tokens - self.usage.completion_tokens

    @property
    def usage(self) -> Usage:
        made = [meter for meter in self._meters if meter != Meter()]  # not those that were refused
        return Usage(
            prompt_tokens=sum(meter.prompt_tokens for meter in made),
            completion_tokens=sum(meter.completion_tokens for meter in made),
            llm_calls=len(made),
        )

    @asynccontextmanager
    async def call(self) -> AsyncIterator[Meter]:
        """One LLM call. If an outage ends it, neither its tokens nor its time count."""
        expires_at, timeout = self._problem.expires_at, self._problem.timeout_s
        if expires_at and expires_at <= datetime.now(UTC):
            raise ProblemFailure("expired", f"the problem expired at {expires_at.isoformat()}")
        started = time.monotonic()
        self._meters.append(Meter())
        try:
            async with asyncio.timeout(timeout - self._seconds_used if timeout else None):
                yield self._meters[-1]
        except Outage:
            self._meters.pop()
            raise
        except TimeoutError:
            message = f"no answer within timeout_s, {timeout:g} s"
            raise ProblemFailure("timeout", message, retryable=True) from None
        self._seconds_used += time.monotonic() - started
