"""An LLM behind an OpenAI-compatible server."""

import importlib
import json
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any, Self

import httpx2
import openai

from hippostream.errors import HippostreamError, Outage, one_line
from hippostream.models.llm import Chunk, Message, Meter, PromptRefused, PromptTooLong
from hippostream.models.measuring import measured
from hippostream.models.remote_reply import ReplyReader
from hippostream.schemas.inputs import Sampling
from hippostream.settings import without_credentials

# openai uses httpx if it is in sys.modules, even while a thread that loads a model has only begun
# to import it. Importing it here waits for that thread, or comes before it.
with suppress(ImportError):
    importlib.import_module("httpx")

_FAULTS_OF_THE_PROMPT = {400, 413, 422}
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too long|too many tokens", re.IGNORECASE)
# Some servers answer these with 400, though no prompt would do better.
_WRONG_SETTING = re.compile(
    r"(invalid|unknown|no such|not a valid) model|model\b.{0,80}(not found|not exist)"
    r"|api.key|credit balance",
    re.IGNORECASE,
)
_MODERATED = re.compile(r"moderation|flagged|content[ _](policy|filter)|guardrail", re.IGNORECASE)
_UNSUPPORTED = re.compile(r"support|unknown|unrecogni|not permitted|instead", re.IGNORECASE)
# Servers such as llama.cpp read a chat template's tokens wherever they stand, in a message too.
_SPECIAL_TOKEN = re.compile(
    r"<(?=[|｜][^\s<>]{1,60}[|｜]>|(?:/?s|bos|eos|(?:start|end)_of_turn)>|</?SYS>>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS)\])"
)
_ZERO_WIDTH_SPACE = "\u200b"
_CONNECTING_TIME = 5
_LONGEST_RETRY_AFTER = 300
_CHARACTERS_PER_TOKEN = 4


class RemoteLLM:
    resumes_replies = False

    def __init__(self, url: str, name: str, api_key: str | None, timeout_s: float = 120) -> None:
        self.name = name
        self._url = without_credentials(url)
        self._api_key = api_key
        self._client = openai.AsyncOpenAI(
            base_url=url,
            api_key=api_key or "none",  # or the package would send OPENAI_API_KEY to any server
            max_retries=0,
            timeout=httpx2.Timeout(timeout_s, connect=_CONNECTING_TIME),
        )
        self._put_off: tuple[float, str] = 0, ""
        """Until when the server has asked to be left alone, and how."""
        self._limit_parameter = "max_tokens"
        self._optional: dict[str, Any] = {
            "temperature": 0,
            "logprobs": True,
            "stream_options": {"include_usage": True},
        }

    @classmethod
    async def connect(
        cls, url: str, name: str | None, api_key: str | None, timeout_s: float = 120
    ) -> Self:
        """Check that the server answers. Without a name, use the only model that it serves."""
        llm = cls(url, name or "", api_key, timeout_s)
        try:
            served = await llm._served_models()
            if not name and len(served) != 1:
                choice = f" It serves {', '.join(served[:5])}." if served else ""
                raise HippostreamError(
                    f"Set HIPPOSTREAM_LLM_MODEL to a model of the LLM at {llm._url}.{choice}"
                )
        except HippostreamError:
            await llm.close()
            raise
        llm.name = name or served[0]
        return llm

    async def stream(
        self,
        messages: list[Message],
        max_tokens: int,
        meter: Meter,
        sampling: Sampling | None = None,
    ) -> AsyncGenerator[Chunk, None]:
        until, reason = self._put_off
        if (wait := until - time.monotonic()) > 0:
            raise Outage(reason, wait)
        reader = ReplyReader(meter)
        required = sampling.model_dump(exclude_none=True) if sampling else {}
        with measured(self.name, meter), self._faults_translated():
            async with await self._request(messages, max_tokens, required) as stream:
                characters = sum(len(message["content"]) for message in messages)
                meter.prompt_tokens = characters // _CHARACTERS_PER_TOKEN  # until it is reported
                async for event in _events(stream.response):
                    yield reader.read(event)
            if not reader.finished:
                raise Outage(f"The LLM at {self._url} broke off in the middle of a reply.")

    async def check(self) -> None:
        await self._served_models(unwell=(502, 503, 504))

    async def close(self) -> None:
        await self._client.close()

    async def _served_models(self, unwell: Collection[int] = ()) -> list[str]:
        try:
            page = await self._client.models.list(timeout=10)
        except (openai.APIConnectionError, openai.AuthenticationError) as error:
            raise self._translate(error) from error
        except (openai.APIError, ValueError, AttributeError) as error:
            if getattr(error, "status_code", None) in unwell:
                raise self._translate(error) from error
            return []  # not every server lists its models
        return [model.id for model in page.data or []]

    async def _request(
        self, messages: list[Message], max_tokens: int, required: dict[str, Any]
    ) -> openai.AsyncStream[Any]:
        """A parameter of ours that the server refuses by name is not sent again."""
        plain = list(map(_as_plain_text, messages))
        while True:
            options = {self._limit_parameter: max_tokens, **self._optional, **required}
            try:
                # Untyped, as the package takes longer over its models than a recall takes.
                return await self._client.post(
                    "/chat/completions",
                    body={"model": self.name, "messages": plain, "stream": True, **options},
                    cast_to=object,
                    stream=True,
                    stream_cls=openai.AsyncStream[object],
                )
            except openai.APIStatusError as error:
                refused = [name for name in options if name in error.message]
                if error.status_code not in (400, 403, 422) or _TOO_LONG.search(error.message):
                    raise
                if required.keys() & refused:
                    raise PromptRefused(f"the LLM refused it: {self._quoted(error)}") from None
                if optional := set(refused) - {"max_tokens", "max_completion_tokens"}:
                    self._optional = {k: v for k, v in self._optional.items() if k not in optional}
                elif "max_tokens" in refused and _UNSUPPORTED.search(error.message):
                    self._limit_parameter = "max_completion_tokens"
                else:
                    raise

    @contextmanager
    def _faults_translated(self) -> Iterator[None]:
        try:
            yield
        except (openai.APIError, httpx2.HTTPError) as error:
            raise self._translate(error) from error
        except (ValueError, TypeError, AttributeError) as error:
            raise Outage(
                f"The LLM at {self._url} sent no chat completion. Check HIPPOSTREAM_LLM_URL."
            ) from error

    def _quoted(self, error: Exception) -> str:
        return one_line(str(error).replace(self._api_key or "\0", "***") or error)

    def _translate(self, error: Exception) -> Exception:
        said = self._quoted(error)
        if any(isinstance(each, httpx2.ReadTimeout) for each in (error, error.__cause__)):
            return Outage(
                f"The LLM at {self._url} is silent. If it is slow, raise HIPPOSTREAM_LLM_TIMEOUT_S."
            )
        if isinstance(error, openai.APIConnectionError) or not isinstance(error, openai.APIError):
            return Outage(
                f"Cannot reach the LLM at {self._url} ({said}). "
                "Start it, or correct HIPPOSTREAM_LLM_URL."
            )
        status = _status_of(error)
        if status in _FAULTS_OF_THE_PROMPT and not _WRONG_SETTING.search(error.message):
            too_long = status == 413 or _TOO_LONG.search(error.message)
            return (PromptTooLong if too_long else PromptRefused)(f"the LLM refused it: {said}")
        if status in (401, 403):
            return Outage(
                f"The LLM at {self._url} refused the key ({status}). Check HIPPOSTREAM_LLM_API_KEY."
            )
        advice = (
            " Check HIPPOSTREAM_LLM_URL and HIPPOSTREAM_LLM_MODEL." if status in (400, 404) else ""
        )
        message = f"The LLM at {self._url} failed ({said}).{advice}"
        headers = error.response.headers if isinstance(error, openai.APIStatusError) else {}
        wait = _retry_after(headers.get("retry-after", ""))
        self._put_off = max(self._put_off, (time.monotonic() + wait, message))
        return Outage(message, wait)


def _status_of(error: openai.APIError) -> int:
    """An error inside a stream has no status of its own, and a moderator's 403 is a 400."""
    if isinstance(error, openai.APIStatusError):
        is_moderated = error.status_code == 403 and _MODERATED.search(error.message)
        return 400 if is_moderated else error.status_code
    if str(error.code).isdecimal():
        return int(str(error.code))
    return 400 if _TOO_LONG.search(error.message) or _MODERATED.search(error.message) else 500


def _retry_after(header: str) -> float:
    """It gives seconds, or a date."""
    wait = 0.0
    with suppress(ValueError, OverflowError):
        is_number = re.fullmatch(r"\d+(\.\d+)?", header.strip())
        wait = (
            float(header) if is_number else parsedate_to_datetime(header).timestamp() - time.time()
        )
    return min(max(wait, 0), _LONGEST_RETRY_AFTER)


def _as_plain_text(message: Message) -> Message:
    content = _SPECIAL_TOKEN.sub(lambda start: start[0] + _ZERO_WIDTH_SPACE, message["content"])
    return {"role": message["role"], "content": content}


async def _events(response: httpx2.Response) -> AsyncIterator[dict[str, Any]]:
    """Not the package's own reader, which would not tell a reply's end from a connection's."""
    end = {"choices": [{"finish_reason": "stop"}]}
    content_type = response.headers.get("content-type", "")
    if "json" in content_type:  # though it was asked to stream
        yield json.loads(await response.aread() or b"{}")
        yield end
        return
    if "html" not in content_type:
        response.headers["content-type"] = "text/event-stream"
    async for sent in httpx2.EventSource(response):
        event = end if sent.data.startswith("[DONE]") else json.loads(sent.data or "{}")
        if error := event.get("error"):
            raise openai.APIError(json.dumps(error), response.request, body=error)
        yield event
