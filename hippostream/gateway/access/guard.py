"""Stands before /v1 and /mcp: no request reaches a route there unidentified or unbounded."""

import asyncio
from collections.abc import Coroutine
from contextlib import aclosing
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hippostream.errors import HippostreamError
from hippostream.gateway.access.callers import Access
from hippostream.gateway.errors import HttpError, response_to
from hippostream.outages import together
from hippostream.telemetry.tracing import TRACEPARENT, continuing

MAX_BODY_BYTES = 8 * 2**20
MAX_IN_FLIGHT = 1024
STOPPING = 503, "unavailable", "the gateway is stopping; ask again"

_READING_TIME = 60
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def send_with_headers(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun = True
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if not scope["path"].startswith(("/v1", "/mcp")):
            return await self._app(scope, receive, send_with_headers)
        request = Request(scope, receive)
        self._in_flight += 1
        try:
            if self._in_flight > MAX_IN_FLIGHT:
                raise HttpError(429, "busy", f"{MAX_IN_FLIGHT:,} requests are already in flight")
            request.state.caller = await self._access.admit(request)
            request.state.body = await read_body(request, MAX_BODY_BYTES)
            with continuing(request.headers.get(TRACEPARENT)):
                responding = self._app(scope, asyncio.Event().wait, send_with_headers)  # type: ignore[arg-type]
                await until_hung_up(responding, receive)  # type: ignore[arg-type]
        except (HttpError, HippostreamError) as error:
            if has_begun:
                raise
            await response_to(request, error)(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:  # by the server as it stops, which would answer a bare 500
            if not has_begun:
                await response_to(request, HttpError(*STOPPING))(scope, receive, send_with_headers)
        finally:
            self._in_flight -= 1
        return None


async def until_hung_up(responding: Coroutine[Any, Any, None], receive: Receive) -> None:
    """A caller who hangs up no longer holds a place. What was published stays so."""

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        task.cancel()

    async with together() as tasks:
        task, watching = tasks.create_task(responding), tasks.create_task(watch())
        task.add_done_callback(lambda _: watching.cancel())


async def read_body(request: Request, limit: int) -> bytes:
    """One that is somewhat too large is read all the same, or many clients would miss the 413."""
    body, size = bytearray(), 0
    if (declared := int(request.headers.get("content-length") or 0)) > 4 * limit:
        size = declared
    try:
        async with asyncio.timeout(_READING_TIME), aclosing(request.stream()) as chunks:
            while size <= 4 * limit and (chunk := await anext(chunks, None)) is not None:
                size += len(chunk)
                body += chunk if size <= limit else b""
    except TimeoutError:
        raise HttpError(408, "too_slow", f"the body took over {_READING_TIME} s") from None
    if size > limit:
        raise HttpError(413, "too_large", f"a body may have up to {limit:,} bytes")
    return bytes(body)
