"""Tells a prompt on which the LLM fails from an outage, by giving the LLM another prompt."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from hippostream.errors import Outage
from hippostream.models.llm import (
    LLM,
    CallFailed,
    Chunk,
    Message,
    Meter,
    PromptFailed,
    PromptRefused,
)
from hippostream.schemas.inputs import Sampling

MOST_TRIES = 6
PROBE = "Reply with the word OK."

_PROBE_TOKENS = 16
_FIRST_PAUSE = 0.25


def pause_after(tries: int) -> float:
    """The seconds before a prompt that has failed so often is tried again."""
    return _FIRST_PAUSE * 2.0 ** (tries - 1)


class ProbedLLM:
    """An LLM whose failed call is an `Outage` only if the probe fails too."""

    def __init__(self, llm: LLM) -> None:
        self.name, self.resumes_replies = llm.name, llm.resumes_replies
        self.chunks = 0
        """All that it has streamed. Its growth shows that a long call is getting on."""
        self._llm = llm
        self._probe: asyncio.Task[bool] | None = None

    async def stream(
        self,
        messages: list[Message],
        max_tokens: int,
        meter: Meter,
        sampling: Sampling | None = None,
    ) -> AsyncGenerator[Chunk, None]:
        """Raises `PromptFailed` too."""
        try:
            async with aclosing(self._llm.stream(messages, max_tokens, meter, sampling)) as chunks:
                async for chunk in chunks:
                    self.chunks += 1
                    yield chunk
        except CallFailed as failure:
            if not self._probe or self._probe.done():  # calls that fail together share one
                self._probe = asyncio.create_task(self._answers_the_probe())
            if await asyncio.shield(self._probe):
                raise PromptFailed(str(failure)) from failure
            raise

    async def check(self) -> None:
        await self._llm.check()

    async def close(self) -> None:
        if self._probe:
            self._probe.cancel()
        await self._llm.close()

    async def _answers_the_probe(self) -> bool:
        chunks = self._llm.stream([{"role": "user", "content": PROBE}], _PROBE_TOKENS, Meter())
        try:
            with suppress(PromptRefused):  # which only a working LLM says
                async for _ in chunks:
                    pass
        except Outage:
            return False
        return True
