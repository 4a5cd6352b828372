"""Counts the tries of a problem on which the LLM fails while it answers other prompts."""

import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass

from hippostream.models.llm import LLM, Chunk, Message, Meter, PromptFailed
from hippostream.models.probing import MOST_TRIES, pause_after
from hippostream.reasoning.budget import ProblemFailure
from hippostream.schemas.inputs import Sampling

log = logging.getLogger(__name__)


@dataclass
class Tries:
    failed: int = 0
    seconds: float = 0
    """What the failed calls took, with the pauses after them. It counts towards `timeout_s`."""
    pause: float | None = None
    """The seconds until the next try, if the problem is postponed."""

    def postpone(self) -> None:
        self.pause = pause_after(self.failed)
        self.seconds += self.pause


class TriedLLM:
    """The LLM as one problem sees it. A prompt that fails at its last try fails the problem."""

    def __init__(
        self,
        llm: LLM,
        tries: Tries,
        timeout_s: float | None,
        before_a_call: Callable[[], Awaitable[None]],
    ) -> None:
        self.name, self.resumes_replies = llm.name, llm.resumes_replies
        self.check, self.close = llm.check, llm.close
        self.tries = tries
        self._llm = llm
        self._timeout_s = timeout_s
        self._before_a_call = before_a_call

    async def stream(
        self,
        messages: list[Message],
        max_tokens: int,
        meter: Meter,
        sampling: Sampling | None = None,
    ) -> AsyncGenerator[Chunk, None]:
        await self._before_a_call()
        started = time.monotonic()
        try:
            async with aclosing(self._llm.stream(messages, max_tokens, meter, sampling)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except PromptFailed as failure:
            self._count(failure, time.monotonic() - started)
            raise

    def _count(self, failure: PromptFailed, seconds: float) -> None:
        tries, timeout_s = self.tries, self._timeout_s
        tries.failed += 1
        tries.seconds += seconds
        cause = f"the LLM failed on it while it answered other prompts. {failure}".rstrip(".")
        if tries.failed >= MOST_TRIES:
            raise ProblemFailure("llm_failed", f"in {tries.failed} tries, {cause}", retryable=True)
        if timeout_s and tries.seconds + pause_after(tries.failed) >= timeout_s:
            message = f"no answer within timeout_s, {timeout_s:g} s: {cause}"
            raise ProblemFailure("timeout", message, retryable=True)
        if tries.failed == 1:
            log.warning("A problem gets up to %d tries, since %s.", MOST_TRIES, cause)
