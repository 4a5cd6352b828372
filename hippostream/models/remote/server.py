"""The calls to a server, and what is learned from its refusals."""

import asyncio
import importlib
import json
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any, Self
from urllib.parse import parse_qsl

import httpx2
import openai

from hippostream.errors import HippostreamError, Outage, one_line
from hippostream.models.llm import CallFailed, Chunk, Message, Meter, PromptRefused, PromptTooLong
from hippostream.models.measuring import measured
from hippostream.models.remote.complaint import Complaint
from hippostream.models.remote.reply import ReplyReader
from hippostream.schemas.inputs import Sampling
from hippostream.settings import without_credentials

# openai uses httpx if it is in sys.modules, even while a thread that loads a model has only begun
# to import it. Importing it here waits for that thread, or comes before it.
with suppress(ImportError):
    importlib.import_module("httpx")

# Servers such as llama.cpp read a chat template's tokens wherever they stand, in a message too.
_SPECIAL_TOKEN = re.compile(
    r"<(?=[|｜][^\s<>]{1,60}[|｜]>|(?:/?s|bos|eos|(?:start|end)_of_turn)>|</?SYS>>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS)\])"
)
_ZERO_WIDTH_SPACE = "\u200b"
_CONNECTING_TIME = 5
_LONGEST_RETRY_AFTER = 300
_CHARACTERS_PER_TOKEN = 4
_PAUSES_AFTER_EMPTY_REPLIES = (0.25, 1)
_NEVER_SENT = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout
_NEVER_THE_PROMPT = {401, 402, 429}
_OPTIONAL: dict[str, Any] = {
    "temperature": 0,
    "logprobs": True,
    "stream_options": {"include_usage": True},
}


class RemoteLLM:
    resumes_replies = False

    def __init__(
        self,
        url: str,
        name: str,
        api_key: str | None,
        timeout_s: float = 120,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        self.name = name
        self._url = without_credentials(url)
        self._api_key = api_key
        self._parameters = parameters or {}
        base_url, _, query = url.partition("?")
        is_azure = "api-version=" in query
        self._client = openai.AsyncOpenAI(
            base_url=base_url,
            default_query=dict(parse_qsl(query)),
            default_headers={"api-key": api_key} if api_key and is_azure else None,
            api_key=api_key or "none",  # or the package would send OPENAI_API_KEY to any server
            max_retries=0,
            timeout=httpx2.Timeout(timeout_s, connect=_CONNECTING_TIME),
        )
        self._put_off: tuple[float, str] = 0, ""
        """Until when the server has asked to be left alone, and how."""
        self._refused: dict[tuple[str | None, ...], set[str]] = {}
        """Our own parameters that the server refuses, by what a problem sets beside them."""

    @classmethod
    async def connect(
        cls,
        url: str,
        name: str | None,
        api_key: str | None,
        timeout_s: float = 120,
        parameters: dict[str, Any] | None = None,
    ) -> Self:
        """Check that the server answers. Without a name, use the only model that it serves."""
        llm = cls(url, name or "", api_key, timeout_s, parameters)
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
        plain = list(map(_as_plain_text, messages))
        required = sampling.model_dump(exclude_none=True) if sampling else {}
        with measured(self.name, meter), self._faults_translated(plain):
            for pause in (*_PAUSES_AFTER_EMPTY_REPLIES, None):
                has_text = False
                async with aclosing(self._reply(plain, max_tokens, required, meter)) as chunks:
                    async for chunk in chunks:
                        has_text |= bool(chunk.text.strip())
                        yield chunk
                if has_text or meter.truncated or pause is None:
                    return
                await asyncio.sleep(pause)

    async def check(self) -> None:
        await self._served_models(unwell=(502, 503, 504))

    async def close(self) -> None:
        await self._client.close()

    async def _served_models(self, unwell: Collection[int] = ()) -> list[str]:
        try:
            page = await self._client.models.list(timeout=10)
        except openai.APIConnectionError as error:
            raise self._translate(error) from error
        except openai.AuthenticationError as error:
            if not self.name:
                raise self._translate(error) from error
            return []  # a key may be good for completions alone
        except (openai.APIError, ValueError, AttributeError) as error:
            if getattr(error, "status_code", None) in unwell:
                raise self._translate(error) from error
            return []  # not every server lists its models
        return [model.id for model in page.data or []]

    async def _reply(
        self, messages: list[Message], max_tokens: int, required: dict[str, Any], meter: Meter
    ) -> AsyncGenerator[Chunk, None]:
        reader = ReplyReader(meter)
        async with await self._request(messages, max_tokens, required) as stream:
            meter.prompt_tokens = _estimated_tokens(messages)  # until it is reported
            async for event in _events(stream.response):
                yield reader.read(event)
        if not reader.finished:
            raise CallFailed(f"The LLM at {self._url} broke off in the middle of a reply.")

    async def _request(
        self, messages: list[Message], max_tokens: int, required: dict[str, Any]
    ) -> openai.AsyncStream[Any]:
        """What the server refuses of ours is left out or lowered, and it is asked again."""
        circumstances = required.get("reasoning_effort"), *sorted(required)
        known = self._refused.setdefault(circumstances, set())
        dropped = set(known)
        while True:
            limit = "max_completion_tokens" if "max_tokens" in dropped else "max_tokens"
            optional = {name: value for name, value in _OPTIONAL.items() if name not in dropped}
            options = {limit: max_tokens, **optional, **self._parameters, **required}
            try:
                return await self._post(messages, options)
            except openai.APIStatusError as error:
                complaint = Complaint(error, messages)
                refused = complaint.refused(options)
                if refused & required.keys():
                    raise PromptRefused(f"the LLM refused it: {self._quoted(error)}") from None
                if refused & self._parameters.keys():
                    raise PromptRefused(
                        "the LLM refused HIPPOSTREAM_LLM_PARAMETERS or _LLM_REASONING_EFFORT: "
                        f"{self._quoted(error)}"
                    ) from None
                ours = refused & optional.keys()
                if "max_tokens" in refused and complaint.wants_another_limit:
                    ours.add("max_tokens")
                if ours:
                    dropped |= ours
                    known |= {name for name in ours if not complaint.may_quote(name)}
                elif lowered := complaint.lowered(max_tokens, _estimated_tokens(messages)):
                    max_tokens = lowered
                else:
                    raise

    async def _post(
        self, messages: list[Message], options: dict[str, Any]
    ) -> openai.AsyncStream[Any]:
        given = {name: value for name, value in options.items() if value is not None}
        # Untyped, as the package takes longer over its models than a recall takes.
        return await self._client.post(
            "/chat/completions",
            body={**given, "model": self.name, "messages": messages, "stream": True},
            cast_to=object,
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )

    @contextmanager
    def _faults_translated(self, messages: list[Message]) -> Iterator[None]:
        try:
            yield
        except (openai.APIError, httpx2.HTTPError) as error:
            raise self._translate(error, messages) from error
        except (ValueError, TypeError, AttributeError) as error:
            raise CallFailed(
                f"The LLM at {self._url} sent no chat completion. Check HIPPOSTREAM_LLM_URL."
            ) from error

    def _quoted(self, error: Exception) -> str:
        return one_line(str(error).replace(self._api_key or "\0", "***") or error)

    def _translate(self, error: Exception, messages: Sequence[Message] = ()) -> Exception:
        said = self._quoted(error)
        causes = error, error.__cause__
        if any(isinstance(each, httpx2.ReadTimeout) for each in causes):
            return CallFailed(
                f"The LLM at {self._url} is silent. If it is slow, raise HIPPOSTREAM_LLM_TIMEOUT_S."
            )
        if isinstance(error, openai.APIConnectionError) or not isinstance(error, openai.APIError):
            return (Outage if any(isinstance(c, _NEVER_SENT) for c in causes) else CallFailed)(
                f"Cannot reach the LLM at {self._url} ({said}). "
                "Start it, or correct HIPPOSTREAM_LLM_URL."
            )
        complaint = Complaint(error, messages)
        status = complaint.status
        if complaint.blames_the_prompt:
            refusal = PromptTooLong if complaint.is_too_long else PromptRefused
            return refusal(f"the LLM refused it: {said}")
        fault = Outage if status in _NEVER_THE_PROMPT else CallFailed
        if status in (401, 403):  # a firewall answers 403 to a prompt that it takes for an attack
            return fault(
                f"The LLM at {self._url} refused the key ({status}). Check HIPPOSTREAM_LLM_API_KEY."
            )
        advice = (
            " Check HIPPOSTREAM_LLM_URL and HIPPOSTREAM_LLM_MODEL." if status in (400, 404) else ""
        )
        message = f"The LLM at {self._url} failed ({said}).{advice}"
        headers = error.response.headers if isinstance(error, openai.APIStatusError) else {}
        wait = _retry_after(headers.get("retry-after", ""))
        self._put_off = max(self._put_off, (time.monotonic() + wait, message))
        return Outage(message, wait) if wait else fault(message)


def _estimated_tokens(messages: list[Message]) -> int:
    return sum(len(message["content"]) for message in messages) // _CHARACTERS_PER_TOKEN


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
    """Servers obey a chat template's special tokens even inside a message."""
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
