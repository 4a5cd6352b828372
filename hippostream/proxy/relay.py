"""Passes a request upstream and its response back, chunk by chunk."""

import logging
import re
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing
from functools import partial
from urllib.parse import unquote

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from hippostream.errors import HippostreamError, Outage, one_line
from hippostream.gateway.access import Access
from hippostream.gateway.errors import HttpError, response_to
from hippostream.gateway.guard import read_body, until_hung_up
from hippostream.memory.store.side.runs import new_run_id
from hippostream.proxy.conversation import APIS, Conversation
from hippostream.proxy.deadline import Deadline
from hippostream.proxy.history import Histories
from hippostream.proxy.replies import EventReader, Reply
from hippostream.proxy.turn import Turn, Turns, failing_open
from hippostream.schemas.limits import MAX_NAME_LENGTH
from hippostream.schemas.unicode import load_json

log = logging.getLogger(__name__)

PREFIX = "/proxy/v1/"
MAX_BODY_BYTES = 64 * 2**20

Headers = list[tuple[bytes, bytes]]

_OURS = b"x-hippostream-"
# These are about one connection, and our own server sets the last two.
_NOT_PASSED = set(
    b"host connection keep-alive te trailer transfer-encoding upgrade expect proxy-authorization "
    b"proxy-authenticate proxy-connection date server".split()
)
_TIMEOUTS = httpx2.Timeout(
    None, connect=10
).as_dict()  # how long a model may think is the caller's business


class Relay:
    def __init__(
        self, upstream: str | None, access: Access, turns: Turns, deadline: Deadline
    ) -> None:
        self._upstream = httpx2.URL(upstream) if upstream else None
        self.in_flight = 0
        self._access = access
        self._turns = turns
        self._deadline = deadline
        self._http = httpx2.AsyncClient(
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=128)
        )

    def before(self, app: ASGIApp) -> ASGIApp:
        """Its requests go past the app, whose middleware would change their responses."""

        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            await (self if scope["path"].startswith(PREFIX) else app)(scope, receive, send)

        return serve

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, until = Request(scope, receive), self._deadline.from_now()
        self.in_flight += 1
        try:
            tenant = await self._tenant(request, until)
            url, left = self._url(scope), until - time.monotonic()
            body = await read_body(request, MAX_BODY_BYTES)
            turn = _turn(request, tenant, body, self._turns.histories)
            if turn:
                is_named = bool(_own_header(request, "run"))
                body = await self._turns.begin(
                    turn, is_named=is_named, until=time.monotonic() + left
                )
            await until_hung_up(self._exchange(request, url, body, turn, send), receive)
        except (HttpError, HippostreamError) as error:
            await response_to(request, error)(scope, receive, send)
        except ClientDisconnect:
            pass
        finally:
            self.in_flight -= 1

    async def _tenant(self, request: Request, until: float) -> str:
        secret, asked_for = _own_header(request, "key"), _own_header(request, "tenant")
        try:
            caller = await self._deadline.wait(
                partial(self._access.identify_as, request, secret, asked_for), until
            )
        except Outage:
            caller = self._access.identify_from_last_read(request, secret, asked_for)
        if not caller.may_write:
            raise HttpError(403, "read_only", "this key is for reading, and the proxy records runs")
        return caller.tenant

    def _url(self, scope: Scope) -> httpx2.URL:
        if not (base := self._upstream):
            raise HttpError(501, "no_upstream", "the gateway has no HIPPOSTREAM_UPSTREAM_URL")
        path: bytes = scope["raw_path"].removeprefix(PREFIX.encode())
        if path.startswith(b"/") or ".." in re.split(r"[/\\;]", unquote(unquote(path))):
            raise HttpError(400, "invalid_request", "the path must stay below the upstream's")
        query = b"&".join(filter(None, (base.query, scope["query_string"])))
        root = base.raw_path.partition(b"?")[0].rstrip(b"/")
        return base.copy_with(raw_path=root + b"/" + path + (b"?" + query if query else b""))

    async def _exchange(
        self, request: Request, url: httpx2.URL, body: bytes, turn: Turn | None, send: Send
    ) -> None:
        # A reply that we must read is asked for uncompressed.
        headers = _passed(
            request.headers.raw, b"content-length", *[b"accept-encoding"] * bool(turn)
        )
        asking = httpx2.Request(
            request.method, url, headers=headers, content=body, extensions={"timeout": _TIMEOUTS}
        )
        listener = _Listener(self._turns, turn)
        try:
            try:
                response = await self._http.send(asking, stream=True)
            except httpx2.TransportError as error:
                log.warning("The proxy cannot reach its upstream (%s).", one_line(error))
                raise HttpError(
                    502, "upstream_unreachable", "the proxy cannot reach its upstream"
                ) from None
            async with aclosing(response):
                await _pass_back(response, listener, send)
        finally:
            await listener.end(None)


class _Listener:
    """Reads the reply as it passes, and ends the turn once."""

    def __init__(self, turns: Turns, turn: Turn | None) -> None:
        self.turn = turn
        self._turns = turns

    async def to(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        assert self.turn
        reply = self.turn.conversation.new_reply()
        if "text/event-stream" not in response.headers.get("content-type", ""):
            body = await response.aread()
            with failing_open("reply"):
                reply.take_body(load_json(body))
            await self.end(reply if reply.is_whole else None)
            yield body
            return
        events = EventReader(reply)
        async for chunk in response.aiter_bytes():
            if self.turn:
                with failing_open("reply"):
                    events.take(chunk)
            if reply.is_whole:
                await self.end(reply)
            yield chunk

    async def end(self, reply: Reply | None) -> None:
        turn, self.turn = self.turn, None
        if turn:
            with failing_open("link"):
                await self._turns.end(turn, reply)


async def _pass_back(response: httpx2.Response, listener: _Listener, send: Send) -> None:
    headers = _passed(response.headers.raw)
    chunks: AsyncIterator[bytes] = response.aiter_raw()
    if turn := listener.turn:
        headers.append((_OURS + b"run", turn.run_id.encode()))
        if response.is_success:
            chunks = listener.to(response)
            if "content-encoding" in response.headers:  # although we asked for none
                headers = [
                    h for h in headers if h[0] not in (b"content-encoding", b"content-length")
                ]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    try:
        async for chunk in chunks:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except httpx2.HTTPError as error:
        log.warning("A response of the upstream broke off (%s).", one_line(error))
        return  # unfinished, so that the server breaks the caller's connection too
    await send({"type": "http.response.body"})


def _turn(request: Request, tenant: str, body: bytes, histories: Histories) -> Turn | None:
    """None for a request that is no conversation, or that we cannot read."""
    api = request.scope["path"].removeprefix(PREFIX).rstrip("/")
    run_id, subject = _own_header(request, "run"), _own_header(request, "subject")
    if request.method == "POST" and api in APIS:
        with failing_open("request"):
            conversation = Conversation(api, body, tenant, histories)
            if conversation.end:
                return Turn(
                    conversation,
                    tenant,
                    subject or conversation.data_subject,
                    run_id or new_run_id(),
                )
    return None


def _own_header(request: Request, name: str) -> str | None:
    value = dict(request.headers.raw).get(_OURS + name.encode(), b"").decode(errors="replace")
    if len(value) > MAX_NAME_LENGTH:
        message = f"X-Hippostream-{name.title()} may have up to {MAX_NAME_LENGTH} characters"
        raise HttpError(400, "invalid_request", message)
    return value or None


def _passed(headers: Iterable[tuple[bytes, bytes]], *others: bytes) -> Headers:
    named = ((name.lower(), value) for name, value in headers)
    return [
        h
        for h in named
        if h[0] not in _NOT_PASSED and h[0] not in others and not h[0].startswith(_OURS)
    ]
