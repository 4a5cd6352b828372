"""What a route is handed: the client, the caller and the body."""

import codecs
from typing import Annotated, Any

import orjson
from fastapi import Depends, Query, Request
from pydantic import BaseModel
from starlette.convertors import PathConvertor, register_url_convertor

from hippostream.client import Client
from hippostream.errors import Refusal
from hippostream.gateway.access.callers import Caller
from hippostream.gateway.errors import HttpError
from hippostream.schemas.unicode import load_json

SCHEMAS = "#/components/schemas/"


class _AnyId(PathConvertor):
    regex = "(?s:.*)"  # line breaks too


register_url_convertor("id", _AnyId())


async def _client(request: Request) -> Client:
    client: Client = request.app.state.client
    return client


async def _reader(
    request: Request,
    tenant: Annotated[str | None, Query(description="Only where there are no keys.")] = None,
) -> Caller:
    caller: Caller = request.state.caller
    return caller


async def _writer(caller: Annotated[Caller, Depends(_reader)]) -> Caller:
    if not caller.may_write:
        raise HttpError(403, "read_only", "this key is for reading")
    return caller


async def _json(request: Request) -> Any:
    try:
        return load_json(request.state.body.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise Refusal("invalid_json", f"the body is not valid UTF-8 JSON: {error}") from None


async def _object(body: Annotated[Any, Depends(_json)]) -> dict[str, Any]:
    if not isinstance(body, dict):
        raise Refusal("invalid_event", "the body must be a JSON object")
    return body


Hippostream = Annotated[Client, Depends(_client)]
Reader = Annotated[Caller, Depends(_reader)]
Writer = Annotated[Caller, Depends(_writer)]
Json = Annotated[Any, Depends(_json)]
JsonObject = Annotated[dict[str, Any], Depends(_object)]
Timeout = Annotated[float, Query(gt=0, le=3600, description="Seconds to wait.")]


def takes(model: type[BaseModel], *, or_a_list: bool = False) -> dict[str, Any]:
    """A body's description for OpenAPI. Routes parse it themselves, as the workers would."""
    one = {"$ref": SCHEMAS + model.__name__}
    schema = {"oneOf": [one, {"type": "array", "items": one}]} if or_a_list else one
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
