"""Passes a request upstream and its response back, chunk by chunk."""

import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial

from aiohttp import ClientError, ClientResponse
from starlette.datastructures import Headers
from starlette.types import Scope, Send

from hippostream.errors import one_line
from hippostream.proxy.apis import APIS, ENDPOINT, POLL
from hippostream.proxy.apis.anthropic import THINKING_BETA
from hippostream.proxy.apis.api import Reply
from hippostream.proxy.connections import DECOMPRESSED, Connections, RawHeaders, body_of
from hippostream.proxy.request import ModelRequest
from hippostream.proxy.session import Session
from hippostream.proxy.skips import Skips
from hippostream.proxy.tracker import Labels, Tracker
from hippostream.proxy.upstreams import PREFIX, upstream_url
from hippostream.schemas.unicode import load_json

log = logging.getLogger(__name__)

OUR_HEADERS = b"x-hippostream-"

# These are about one connection, and our own server sets the last two.
_NOT_PASSED = set(
    b"host connection keep-alive te trailer transfer-encoding upgrade expect proxy-authorization "
    b"proxy-authenticate proxy-connection date server".split()
)
# A filter answers 403, and some servers answer 500 when a chat template raises.
_REFUSALS = (400, 403, 413, 422, 500)
_LIKE_A_CONVERSATION = re.compile(rb'"(?:messages|contents)" *: *\[')

_Ask = Callable[[bytes, RawHeaders], Awaitable[ClientResponse]]


@dataclass
class _Listener:
    """Reads a reply as it passes, and says once how the request ended."""

    reply: Reply
    on_end: Callable[[Reply], Awaitable[None]]
    skips: Skips
    has_ended: bool = False

    async def to(self, response: ClientResponse) -> AsyncIterator[bytes]:
        if "text/event-stream" not in response.headers.get("content-type", ""):
            body = await response.read()
            with self.skips.failing_open("reply"):
                self.reply.take_body(load_json(body))
            await self.end()
            yield body
            return
        async for chunk in response.content.iter_any():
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
        self._connections = Connections()

    async def aclose(self) -> None:
        await self._connections.aclose()

    async def forward(
        self, scope: Scope, body: bytes, labels: Labels, until: float, send: Send
    ) -> None:
        """Waits for the memory up to `until`. A request that we cannot read passes as it is."""
        tracker, path = self._tracker, scope["path"].removeprefix(PREFIX)
        url = upstream_url(scope, tracker.settings)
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
        is_read = bool(listener or session)
        headers = _passed(scope["headers"], b"content-length", *[b"accept-encoding"] * is_read)
        ask = partial(self._connections.send, scope["method"], url, decompresses=is_read)
        try:
            if request and session:
                response = await self._ask_with_advice(ask, body, headers, request, session)
            else:
                response = await ask(body, headers)
            async with response:
                run_id = session.run_id if session and listener else None
                await _pass_back(response, listener, run_id, is_read, send)
        finally:
            if listener:
                await listener.end()

    async def _ask_with_advice(
        self, ask: _Ask, body: bytes, headers: RawHeaders, request: ModelRequest, session: Session
    ) -> ClientResponse:
        """Whatever we have changed, now or before, must not cost the caller their reply."""
        advice, refused = session.advice_by_number(), list[int]()
        while True:
            if (drops := session.drops_stale_thinking) or advice:
                plain = _passed(headers, b"content-encoding")
                changed = request.body_with(advice, drops_stale_thinking=drops)
                response = await ask(changed, _with_beta(plain) if drops else plain)
            else:
                response = await ask(body, headers)
            if response.status not in _REFUSALS:
                break
            error = await body_of(response)
            if not drops and request.api.refuses_stale_thinking(request.fields, error):
                self._skips.count("thinking", "stale_thinking")
                session.drops_stale_thinking = True
            elif not refused and (refused := [n for n in advice if n >= session.answered]):
                advice = {n: text for n, text in advice.items() if n not in refused}
            else:
                return response
        if refused and _has_succeeded(response):
            self._skips.count("advice", "refused")
            await self._tracker.withdraw(session, refused)
        return response


async def _pass_back(
    response: ClientResponse,
    listener: _Listener | None,
    run_id: str | None,
    is_decompressed: bool,
    send: Send,
) -> None:
    headers = _passed(response.raw_headers)
    # An upstream may compress although we asked it not to.
    if is_decompressed and response.headers.get("content-encoding", "").lower() in DECOMPRESSED:
        headers = _passed(headers, b"content-encoding", b"content-length")
    chunks = listener.to(response) if listener and _has_succeeded(response) else _chunks(response)
    if run_id:
        headers.append((OUR_HEADERS + b"run", run_id.encode()))
    await send({"type": "http.response.start", "status": response.status, "headers": headers})
    try:
        async for chunk in chunks:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except ClientError as error:
        log.warning("A response of the upstream broke off (%s).", one_line(error))
        return  # unfinished, so that the server breaks the caller's connection too
    await send({"type": "http.response.body"})


async def _chunks(response: ClientResponse) -> AsyncIterator[bytes]:
    if response.content.at_eof():  # as an error has been read already
        yield await body_of(response)
    async for chunk in response.content.iter_any():
        yield chunk


def _has_succeeded(response: ClientResponse) -> bool:
    return response.status // 100 == 2


def _with_beta(headers: RawHeaders) -> RawHeaders:
    name, ours = THINKING_BETA
    theirs = [value for each, value in headers if each == name]
    return [*_passed(headers, name), (name, b",".join([*theirs, ours]))]


def _passed(headers: Iterable[tuple[bytes, bytes]], *others: bytes) -> RawHeaders:
    named, dropped = ((name.lower(), value) for name, value in headers), {*_NOT_PASSED, *others}
    return [h for h in named if h[0] not in dropped and not h[0].startswith(OUR_HEADERS)]
