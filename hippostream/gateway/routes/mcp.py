"""MCP's streamable HTTP. It has no sessions, so any gateway can serve any request."""

import asyncio
from dataclasses import replace

from mcp.server.mcpserver import Context
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from hippostream.client import Client
from hippostream.gateway.access.callers import Caller
from hippostream.gateway.access.guard import MAX_BODY_BYTES
from hippostream.gateway.errors import as_http
from hippostream.gateway.mcp_server import build_mcp_server
from hippostream.schemas.unicode import mended_json

# The guard has checked the request's key, or else its Host and its Origin.
_LEFT_TO_THE_GUARD = TransportSecuritySettings(enable_dns_rebinding_protection=False)


class McpRoute:
    def __init__(self, client: Client) -> None:
        self._server = build_mcp_server(client, _caller_of, lambda error: str(as_http(error)))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread: asyncio.Queue[Message] = asyncio.Queue()
        unread.put_nowait({"type": "http.request", "body": mended_json(Request(scope).state.body)})
        # The SDK's tasks belong to this one request, so they end if its caller hangs up.
        app = self._server.streamable_http_app(
            stateless_http=True,
            json_response=True,
            max_request_body_size=MAX_BODY_BYTES,
            transport_security=_LEFT_TO_THE_GUARD,
        )
        async with self._server.session_manager.run():
            await app(scope, unread.get, send)


def _caller_of(context: Context) -> Caller:
    request: Request = context.request_context.request  # type: ignore[assignment]
    caller: Caller = request.state.caller
    name = "x-hippostream-subject"
    subject = request.headers.get(name) or request.query_params.get("data_subject")
    return replace(caller, data_subject=subject or None)
