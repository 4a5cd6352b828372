"""Passes a request upstream and its response back, chunk by chunk."""

import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

import httpx2
from starlette.datastructures import Headers
from starlette.types import Scope, Send

from hippostream.errors import one_line
from hippostream.proxy.apis import APIS, ENDPOINT, POLL
from hippostream.proxy.apis.anthropic import THINKING_BETA
from hippostream.proxy.apis.api import Reply
from hippostream.proxy.request import ModelRequest
from hippostream.proxy.session import Session
from hippostream.proxy.skips import Skips
from hippostream.proxy.tracker import Labels, Tracker
from hippostream.proxy.upstreams import PREFIX, NotRelayed, upstream_url
from hippostream.schemas.unicode import load_json

log = logging.getLogger(__name__)

OUR_HEADERS = b"x-hippostream-"

# These are about one connection, and our own server sets the last two.
_NOT_PASSED = set(
    b"host connection keep-alive te trailer transfer-encoding upgrade expect proxy-authorization "
    b"proxy-authenticate proxy-connection date server".split()
)
# How long a model may think is the caller's business.
_EXTENSIONS = {"timeout": httpx2.Timeout(None, connect=10).as_dict()}
# A filter answers 403, and some servers answer 500 when a chat template raises.
_REFUSALS = (400, 403, 413, 422, 500)
_LIKE_A_CONVERSATION = re.compile(rb'"(?:messages|contents)" *: *\[')

_Headers = list[tuple[bytes, bytes]]
_Ask = Callable[[bytes, _Headers], Awaitable[httpx2.Response]]


@dataclass
class _Listener:
    """Reads a reply as it passes, and says once how the request ended."""

    reply: Reply
    on_end: Callable[[Reply], Awaitable[None]]
    skips: Skips
    has_ended: bool = False

    async def to(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        if "text/event-stream" not in response.headers.get("content-type", ""):
            body = await response.aread()
            with self.skips.failing_open("reply"):
                self.reply.take_body(load_json(body))
            await self.end()
            yield body
            return
        async for chunk in response.aiter_bytes():
            if not self.has_ended:
                with self.skips.failing_open("reply"):
                    self.reply.take_chunk(chunk)
            if self.reply.is_whole:
                await self.end()
            yield chunk
        await self.end()

    async def end(self) -> None:
        if not self.has_ended:
            self.has_ended = True
            self.reply.take_end()
            with self.skips.failing_open("link"):
                await self.on_end(self.reply)


class Relay:
    def __init__(self, tracker: Tracker) -> None:
        self.deadline = tracker.deadline
        self._tracker, self._skips = tracker, tracker.skips
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=128)
        self._http = httpx2.AsyncClient(limits=limits)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def forward(
        self, scope: Scope, body: bytes, labels: Labels, until: float, send: Send
    ) -> None:
        """Waits for the memory up to `until`. A request that we cannot read passes as it is."""
        tracker, path = self._tracker, scope["path"].removeprefix(PREFIX)
        ask = partial(self._send, scope["method"], upstream_url(scope, tracker.settings))
        request = session = listener = None
        if scope["method"] == "POST" and (endpoint := ENDPOINT.fullmatch(path)):
            with self._skips.failing_open("request"):
                request = ModelRequest(APIS[endpoint["api"]], body, Headers(scope=scope))
                session = await tracker.begin(request, labels, until, bool(endpoint["counting"]))
        elif scope["method"] == "GET" and POLL.fullmatch(path):
            ending = partial(tracker.end_in_background, labels.tenant)
            listener = _Listener(APIS["responses"].reply({}), ending, self._skips)
        elif scope["method"] == "POST":
            is_missed = _LIKE_A_CONVERSATION.search(body)
            self._skips.count("request", "unknown_api" if is_missed else "other_path")
        if request and session and not session.is_aside:
            ending = partial(tracker.end, request, session)
            listener = _Listener(request.api.reply(request.fields), ending, self._skips)
        # A response that we may have to read is asked for uncompressed.
        dropped = [b"content-length", *[b"accept-encoding"] * bool(listener or session)]
        headers = _passed(scope["headers"], *dropped)
        try:
            if request and session:
                response = await self._ask_with_advice(ask, body, headers, request, session)
            else:
                response = await ask(body, headers)
            async with aclosing(response):
                run_id = session.run_id if session and listener else None
                await _pass_back(response, listener, run_id, send)
        finally:
            if listener:
                await listener.end()

    async def _ask_with_advice(
        self, ask: _Ask, body: bytes, headers: _Headers, request: ModelRequest, session: Session
    ) -> httpx2.Response:
        """Whatever we have changed, now or before, must not cost the caller their reply."""
        advice, refused = session.advice_by_number(), list[int]()
        while True:
            if (drops := session.drops_stale_thinking) or advice:
                plain = _passed(headers, b"content-encoding")
                changed = request.body_with(advice, drops_stale_thinking=drops)
                response = await ask(changed, _with_beta(plain) if drops else plain)
            else:
                response = await ask(body, headers)
            if response.status_code not in _REFUSALS:
                break
            error = await _read(response)
            if not drops and request.api.refuses_stale_thinking(request.fields, error):
                self._skips.count("thinking", "stale_thinking")
                session.drops_stale_thinking = True
            elif not refused and (refused := [n for n in advice if n >= session.answered]):
                advice = {n: text for n, text in advice.items() if n not in refused}
            else:
                return response
        if refused and response.is_success:
            self._skips.count("advice", "refused")
            await self._tracker.withdraw(session, refused)
        return response

    async def _send(
        self, method: str, url: httpx2.URL, body: bytes, headers: _Headers
    ) -> httpx2.Response:
        request = httpx2.Request(method, url, headers=headers, content=body, extensions=_EXTENSIONS)
        try:
            return await self._http.send(request, stream=True)
        except httpx2.TransportError as error:
            raise _unreachable(error) from None


def _unreachable(error: Exception) -> NotRelayed:
    log.warning("The proxy cannot reach its upstream (%s).", one_line(error))
    return NotRelayed(502, "upstream_unreachable", "the proxy cannot reach its upstream")


async def _read(response: httpx2.Response) -> bytes:
    try:
        async with aclosing(response):
            return await response.aread()
    except httpx2.HTTPError as error:
        raise _unreachable(error) from None


async def _pass_back(
    response: httpx2.Response, listener: _Listener | None, run_id: str | None, send: Send
) -> None:
    headers, is_heard = _passed(response.headers.raw), listener and response.is_success
    chunks: AsyncIterator[bytes] = response.aiter_raw()
    if is_heard or response.is_stream_consumed:
        chunks = listener.to(response) if listener and is_heard else response.aiter_bytes()
        if "content-encoding" in response.headers:  # although we asked for none
            headers = _passed(headers, b"content-encoding", b"content-length")
    if run_id:
        headers.append((OUR_HEADERS + b"run", run_id.encode()))
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    try:
        async for chunk in chunks:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except httpx2.HTTPError as error:
        log.warning("A response of the upstream broke off (%s).", one_line(error))
        return  # unfinished, so that the server breaks the caller's connection too
    await send({"type": "http.response.body"})


def _with_beta(headers: _Headers) -> _Headers:
    name, ours = THINKING_BETA
    theirs = [value for each, value in headers if each == name]
    return [*_passed(headers, name), (name, b",".join([*theirs, ours]))]


def _passed(headers: Iterable[tuple[bytes, bytes]], *others: bytes) -> _Headers:
    named, dropped = ((name.lower(), value) for name, value in headers), {*_NOT_PASSED, *others}
    return [h for h in named if h[0] not in dropped and not h[0].startswith(OUR_HEADERS)]
