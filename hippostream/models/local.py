"""A small LLM inside the worker, on CTranslate2. Concurrent requests share a batch."""

import asyncio
from dataclasses import dataclass, field
from typing import Self

import ctranslate2

from hippostream.models.chat_format import ChatFormat
from hippostream.models.conversion import convert
from hippostream.models.llm import Completion, Message, PromptTooLong

_BATCH_SIZE = 16
_GATHERING_TIME = 0.05  # for requests that arrive together to find each other
# Attention takes memory by the square of the length, and a CPU takes minutes past this.
_LARGEST_WINDOW = 4096


@dataclass
class _Request:
    prompt: list[str]
    max_tokens: int
    done: asyncio.Future[None]
    token_ids: list[int] = field(default_factory=list)


class LocalLLM:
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

    async def complete(self, messages: list[Message], max_tokens: int) -> Completion:
        prompt = await asyncio.to_thread(self._chat.tokens, messages)
        room = self._window - len(prompt)
        if room < min(max_tokens, self._window // 8):
            raise PromptTooLong(
                f"the prompt has {len(prompt):,} tokens, which leaves too little of "
                f"the model's {self._window:,} for a reply"
            )
        request = _Request(prompt, min(max_tokens, room), asyncio.Future())
        self._waiting.append(request)
        if not self._batches or self._batches.done():
            self._batches = asyncio.create_task(self._run_batches())
        await request.done
        return Completion(
            text=self._chat.text(request.token_ids),
            prompt_tokens=len(prompt),
            completion_tokens=len(request.token_ids),
            truncated=len(request.token_ids) >= request.max_tokens,
        )

    async def close(self) -> None:
        if self._batches:
            await self._batches

    async def _run_batches(self) -> None:
        while self._waiting:
            await asyncio.sleep(_GATHERING_TIME)
            wanted = [request for request in self._waiting if not request.done.cancelled()]
            batch, self._waiting = wanted[:_BATCH_SIZE], wanted[_BATCH_SIZE:]
            try:
                await asyncio.to_thread(self._generate, batch, asyncio.get_running_loop())
            except Exception as error:  # noqa: BLE001 - raised again in each caller
                for request in batch:
                    if not request.done.done():
                        request.done.set_exception(error)

    def _generate(self, batch: list[_Request], loop: asyncio.AbstractEventLoop) -> None:
        def on_token(step: ctranslate2.GenerationStepResult) -> bool:
            request = batch[step.batch_id]
            request.token_ids.append(step.token_id)
            stop = request.done.cancelled() or len(request.token_ids) >= request.max_tokens
            if stop or step.is_last:
                loop.call_soon_threadsafe(_release, request)  # it need not wait for its batch
            return bool(stop)

        if batch:
            self._generator.generate_batch(
                [request.prompt for request in batch],
                max_length=2 * self._window,  # never reached: on_token ends each request
                include_prompt_in_result=False,
                callback=on_token,
            )


def _release(request: _Request) -> None:
    if not request.done.done():
        request.done.set_result(None)
