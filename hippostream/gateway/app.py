"""Puts the routes, the guard and the console together."""

from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from pydantic.json_schema import models_json_schema

from hippostream.client import Client
from hippostream.gateway.access.callers import Access
from hippostream.gateway.access.guard import Guard
from hippostream.gateway.errors import EXPECTED, response_to
from hippostream.gateway.routes import (
    advice,
    answers,
    chat,
    console,
    console_playbook,
    lessons,
    publishing,
    reading,
    traces,
    uploads,
)
from hippostream.gateway.routes.chat_request import ChatRequest
from hippostream.gateway.routes.context import SCHEMAS
from hippostream.gateway.routes.mcp import McpRoute
from hippostream.schemas import AdviceRequest, Problem
from hippostream.schemas.inputs import RecallRequest

_BODIES = (*publishing.MODELS.values(), Problem, AdviceRequest, RecallRequest, ChatRequest)
_CONSOLE = Path(__file__).parent / "console"


def build_app(client: Client, access: Access) -> FastAPI:
    # FastAPI's own pages of docs load their scripts from other hosts.
    app = FastAPI(
        title="hippostream", version=version("hippostream"), docs_url=None, redoc_url=None
    )
    app.state.client, app.state.access = client, access
    app.state.upload_readers = uploads.UploadReaders()
    for routes in (
        advice,
        lessons,
        publishing,
        answers,
        console,
        console_playbook,
        reading,
        chat,
        traces,
        uploads,
    ):
        app.include_router(routes.router, prefix="/v1")
    app.add_route("/mcp", McpRoute(client), include_in_schema=False)  # type: ignore[arg-type]
    for kind in EXPECTED:
        app.add_exception_handler(kind, _error_response)
    app.add_middleware(Guard, access=access)

    pages = StaticFiles(directory=_CONSOLE)

    async def front_page(request: Request) -> Response:
        return await pages.get_response("index.html", request.scope)

    app.add_route("/", front_page, include_in_schema=False)
    app.mount("/console", pages)
    app.openapi = partial(_described, app.openapi)  # type: ignore[method-assign]
    return app


async def _error_response(request: Request, error: Exception) -> Response:
    return response_to(request, error)


def _described(generate: Any) -> dict[str, Any]:
    """With what FastAPI cannot see, as the guard and the routes do it themselves."""
    document: dict[str, Any] = generate()
    bodies = [(model, "validation") for model in _BODIES]
    _, schemas = models_json_schema(bodies, ref_template=SCHEMAS + "{model}")  # type: ignore[arg-type]
    components = document["components"]
    components["schemas"] = schemas["$defs"] | components["schemas"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for operation in (each for path in document["paths"].values() for each in path.values()):
        operation["responses"].pop("422", None)
        operation["responses"]["default"] = {"description": "`{error: {code, message, retryable}}`"}
    return document | {"security": [{"key": []}]}
