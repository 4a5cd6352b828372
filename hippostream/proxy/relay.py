"""Passes a request upstream and its response back, chunk by chunk."""

import logging
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing
from dataclasses import dataclass
from urllib.parse import unquote

import httpx2
from starlette.types import Scope, Send

from hippostream.errors import one_line
from hippostream.proxy.apis import APIS
from hippostream.proxy.apis.api import Reply
from hippostream.proxy.deadline import failing_open
from hippostream.proxy.request import ModelRequest
from hippostream.proxy.session import Session
from hippostream.proxy.tracker import Labels, Tracker
from hippostream.schemas.unicode import load_json

log = logging.getLogger(__name__)

PREFIX = "/proxy/v1/"
OUR_HEADERS = b"x-hippostream-"

# These are about one connection, and our own server sets the last two.
_NOT_PASSED = set(
    b"host connection keep-alive te trailer transfer-encoding upgrade expect proxy-authorization "
    b"proxy-authenticate proxy-connection date server".split()
)
# How long a model may think is the caller's business.
_EXTENSIONS = {"timeout": httpx2.Timeout(None, connect=10).as_dict()}


class NotRelayed(Exception):
    """Its arguments are the status, the code and the message that the caller is to get."""


@dataclass
class _Listener:
    """Reads a reply as it passes, and tells the tracker once how the request ended."""

    tracker: Tracker
    request: ModelRequest
    session: Session
    has_ended: bool = False

    async def to(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        reply = self.request.api.reply()
        if "text/event-stream" not in response.headers.get("content-type", ""):
            body = await response.aread()
            with failing_open("reply"):
                reply.take_body(load_json(body))
            await self.end(reply if reply.is_whole else None)
            yield body
            return
        async for chunk in response.aiter_bytes():
            if not self.has_ended:
                with failing_open("reply"):
                    reply.take_chunk(chunk)
            if reply.is_whole:
                await self.end(reply)
            yield chunk

    async def end(self, reply: Reply | None) -> None:
        if not self.has_ended:
            self.has_ended = True
            with failing_open("link"):
                await self.tracker.end(self.request, self.session, reply)


class Relay:
    def __init__(self, upstream: str | None, tracker: Tracker) -> None:
        self.deadline = tracker.deadline
        self._upstream = httpx2.URL(upstream) if upstream else None
        self._tracker = tracker
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=128)
        self._http = httpx2.AsyncClient(limits=limits)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def forward(
        self, scope: Scope, body: bytes, labels: Labels, until: float, send: Send
    ) -> None:
        """Waits for the memory up to `until`. A request that we cannot read passes as it is."""
        url, listener = self._url(scope), None
        api = APIS.get(scope["path"].removeprefix(PREFIX).rstrip("/"))
        if api and scope["method"] == "POST":
            with failing_open("request"):
                request = ModelRequest(api, body)
                if session := await self._tracker.begin(request, labels, until):
                    listener = _Listener(self._tracker, request, session)
                    body = request.with_advice(session.advice_by_number())
        # A reply that we must read is asked for uncompressed.
        dropped = [b"content-length", *[b"accept-encoding"] * bool(listener)]
        headers = _passed(scope["headers"], *dropped)
        asking = httpx2.Request(
            scope["method"], url, headers=headers, content=body, extensions=_EXTENSIONS
        )
        try:
            async with aclosing(await self._send(asking)) as response:
                await _pass_back(response, listener, send)
        finally:
            if listener:
                await listener.end(None)

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return await self._http.send(request, stream=True)
        except httpx2.TransportError as error:
            log.warning("The proxy cannot reach its upstream (%s).", one_line(error))
            message = "the proxy cannot reach its upstream"
            raise NotRelayed(502, "upstream_unreachable", message) from None

    def _url(self, scope: Scope) -> httpx2.URL:
        if not (base := self._upstream):
            raise NotRelayed(501, "no_upstream", "the gateway has no HIPPOSTREAM_UPSTREAM_URL")
        path: bytes = scope["raw_path"].removeprefix(PREFIX.encode())
        if path.startswith(b"/") or ".." in re.split(r"[/\\;]", unquote(unquote(path))):
            raise NotRelayed(400, "invalid_request", "the path must stay below the upstream's")
        query = b"&".join(filter(None, (base.query, scope["query_string"])))
        root = base.raw_path.partition(b"?")[0].rstrip(b"/")
        return base.copy_with(raw_path=root + b"/" + path + (b"?" + query if query else b""))


async def _pass_back(response: httpx2.Response, listener: _Listener | None, send: Send) -> None:
    headers = _passed(response.headers.raw)
    chunks: AsyncIterator[bytes] = response.aiter_raw()
    if listener and response.is_success:
        chunks = listener.to(response)
        if "content-encoding" in response.headers:  # although we asked for none
            headers = _passed(headers, b"content-encoding", b"content-length")
    if listener:
        headers.append((OUR_HEADERS + b"run", listener.session.run_id.encode()))
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    try:
        async for chunk in chunks:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except httpx2.HTTPError as error:
        log.warning("A response of the upstream broke off (%s).", one_line(error))
        return  # unfinished, so that the server breaks the caller's connection too
    await send({"type": "http.response.body"})


def _passed(headers: Iterable[tuple[bytes, bytes]], *others: bytes) -> list[tuple[bytes, bytes]]:
    named, dropped = ((name.lower(), value) for name, value in headers), {*_NOT_PASSED, *others}
    return [h for h in named if h[0] not in dropped and not h[0].startswith(OUR_HEADERS)]
