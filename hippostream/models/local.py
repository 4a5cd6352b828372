"""A small LLM inside the worker, on CTranslate2. Concurrent requests share a batch."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, Self

import ctranslate2

from hippostream.models.chat_format import ChatFormat
from hippostream.models.conversion import convert
from hippostream.models.llm import Chunk, Message, Meter, PromptRefused, PromptTooLong
from hippostream.models.measuring import measured
from hippostream.schemas.inputs import Sampling

_BATCH_SIZE = 32
# CTranslate2 reads what a prompt has beyond the batch's shortest one token by token, which is slow.
_LENGTH_SPREAD = 64
_GATHERING_TIME = 0.05  # for requests that arrive together to find each other
# Attention takes memory by the square of the length, and a CPU takes minutes past this.
_LARGEST_WINDOW = 4096
_LEAST_TEMPERATURE = 0.01  # below it, sampling is greedy in all but name
_SAMPLED_FROM = 50  # the likeliest tokens, as in transformers


class _Token(NamedTuple):
    id: int
    log_probability: float
    is_last: bool


@dataclass(eq=False)
class _Request:
    prompt: list[str]
    max_tokens: int
    decoding: dict[str, float]
    tokens: asyncio.Queue[_Token | Exception] = field(default_factory=asyncio.Queue)
    generated: int = 0
    abandoned: bool = False


class LocalLLM:
    resumes_replies = True

    def __init__(self, name: str) -> None:
        self.name = name
        self._chat = ChatFormat(name)
        model = convert(name, self._chat)
        self._window = min(model.window, _LARGEST_WINDOW)
        self._generator = model.generator()
        self._waiting: list[_Request] = []
        self._batches: asyncio.Task[None] | None = None

    @classmethod
    async def load(cls, name: str) -> Self:
        return await asyncio.to_thread(cls, name)

    async def stream(
        self,
        messages: list[Message],
        max_tokens: int,
        meter: Meter,
        sampling: Sampling | None = None,
    ) -> AsyncGenerator[Chunk, None]:
        decoding = _decoding(sampling or Sampling())
        prompt = await asyncio.to_thread(self._chat.tokens, messages)
        room = self._window - len(prompt)
        if room < min(max_tokens, self._window // 8):
            raise PromptTooLong(
                f"the prompt has {len(prompt):,} tokens, which leaves too little of "
                f"the model's {self._window:,} for a reply"
            )
        request = _Request(prompt, min(max_tokens, room), decoding)
        self._waiting.append(request)
        if not self._batches or self._batches.done():
            self._batches = asyncio.create_task(self._run_batches())
        decode = self._chat.decoder()
        meter.prompt_tokens = len(prompt)
        try:
            with measured(self.name, meter):
                while True:
                    token = await request.tokens.get()
                    if isinstance(token, Exception):
                        raise token
                    meter.completion_tokens += 1
                    meter.truncated = meter.completion_tokens >= request.max_tokens
                    yield Chunk(decode(token.id), (token.log_probability,))
                    if token.is_last or meter.truncated:
                        return
        finally:
            request.abandoned = True

    async def check(self) -> None:
        """It is in this process."""

    async def close(self) -> None:
        if self._batches:
            await self._batches

    async def _run_batches(self) -> None:
        while self._waiting:
            await asyncio.sleep(_GATHERING_TIME)
            batch = self._take_batch()
            try:
                await asyncio.to_thread(self._generate, batch, asyncio.get_running_loop())
            except Exception as error:  # noqa: BLE001 - raised again in each caller
                for request in batch:
                    request.tokens.put_nowait(error)

    def _take_batch(self) -> list[_Request]:
        """The oldest request, and others that are decoded alike and are about as long."""
        wanted = [request for request in self._waiting if not request.abandoned]
        alike = (r for r in wanted if abs(len(r.prompt) - len(wanted[0].prompt)) <= _LENGTH_SPREAD)
        batch = list(islice((r for r in alike if r.decoding == wanted[0].decoding), _BATCH_SIZE))
        self._waiting = [request for request in wanted if request not in batch]
        return batch

    def _generate(self, batch: list[_Request], loop: asyncio.AbstractEventLoop) -> None:
        def on_token(step: ctranslate2.GenerationStepResult) -> bool:
            request: _Request = batch[step.batch_id]
            request.generated += 1
            token = _Token(step.token_id, step.log_prob, step.is_last)
            loop.call_soon_threadsafe(request.tokens.put_nowait, token)
            return request.abandoned or request.generated >= request.max_tokens

        if batch:
            self._generator.generate_batch(
                [request.prompt for request in batch],
                max_length=2 * self._window,  # never reached: on_token ends each request
                include_prompt_in_result=False,
                return_scores=True,
                callback=on_token,
                **batch[0].decoding,
            )


def _decoding(sampling: Sampling) -> dict[str, float]:
    """CTranslate2's options. It has no seed for one request, and this model does not think."""
    for name in ("presence_penalty", "frequency_penalty", "stop"):
        if getattr(sampling, name):
            raise PromptRefused(f"the model inside the worker takes no {name}")
    if (sampling.temperature or 0) < _LEAST_TEMPERATURE or sampling.top_p == 0:
        return {}
    return {
        "sampling_temperature": sampling.temperature or 0,
        "sampling_topk": _SAMPLED_FROM,
        "sampling_topp": sampling.top_p or 1,
    }
