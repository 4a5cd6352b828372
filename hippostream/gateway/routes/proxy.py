"""Admits a request to the proxy, by headers of our own, as the usual ones are the upstream's."""

import asyncio
import time

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hippostream.errors import HippostreamError, Outage
from hippostream.gateway.access.callers import Access
from hippostream.gateway.access.guard import STOPPING, read_body, until_hung_up
from hippostream.gateway.errors import HttpError, response_to
from hippostream.proxy.relay import OUR_HEADERS, Relay
from hippostream.proxy.request import MAX_BODY_BYTES
from hippostream.proxy.tracker import Labels
from hippostream.proxy.upstreams import PREFIX, NotRelayed
from hippostream.schemas.limits import MAX_NAME_LENGTH


class ProxyRoute:
    """It stands before the app, whose middleware would change the upstream's responses."""

    def __init__(self, app: ASGIApp, relay: Relay, access: Access) -> None:
        self._app, self._relay, self._access = app, relay, access
        self.in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith(PREFIX):
            await self._app(scope, receive, send)
            return
        request, until = Request(scope, receive), self._relay.deadline.from_now()
        has_begun = False

        async def pass_on(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        self.in_flight += 1
        try:
            if "websocket" in request.headers.get("upgrade", "").lower():  # Codex then uses HTTP
                raise HttpError(426, "no_websocket", "the proxy relays no WebSocket; use HTTP")
            named = [_own_header(request, name) for name in ("run", "subject", "scope")]
            labels = Labels(await self._tenant(request, until), *named)
            left = until - time.monotonic()  # a slow upload does not count
            body = await read_body(request, MAX_BODY_BYTES)
            until = time.monotonic() + left
            await until_hung_up(self._relay.forward(scope, body, labels, until, pass_on), receive)
        except NotRelayed as fault:
            await response_to(request, HttpError(*fault.args))(scope, receive, send)
        except (HttpError, HippostreamError) as error:
            await response_to(request, error)(scope, receive, send)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:  # by the server, whose time to drain is over
            if not has_begun:
                await response_to(request, HttpError(*STOPPING))(scope, receive, send)
        finally:
            self.in_flight -= 1

    async def _tenant(self, request: Request, until: float) -> str:
        asked = request, _own_header(request, "key"), _own_header(request, "tenant")
        try:
            identifying = self._access.identify_as(*asked)
            caller = await self._relay.deadline.wait(identifying, asked[1:], until)
        except Outage:
            caller = self._access.identify_from_last_read(*asked)
        if not caller.may_write:
            raise HttpError(403, "read_only", "this key is for reading, and the proxy records runs")
        return caller.tenant


def _own_header(request: Request, name: str) -> str | None:
    value = dict(request.headers.raw).get(OUR_HEADERS + name.encode(), b"").decode(errors="replace")
    if len(value) > MAX_NAME_LENGTH:
        message = f"X-Hippostream-{name.title()} may have up to {MAX_NAME_LENGTH} characters"
        raise HttpError(400, "invalid_request", message)
    return value or None
