"""The routes that an OpenAI client knows."""

import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response
from fastapi.sse import EventSourceResponse, format_sse_event

from hippostream.bookkeeping.chat_progress import Progress
from hippostream.errors import HippostreamError
from hippostream.gateway.errors import HttpError, as_http
from hippostream.gateway.routes.answers import EVENT_STREAM, server_event
from hippostream.gateway.routes.chat_progress import follow
from hippostream.gateway.routes.chat_request import ChatRequest, read_chat_request
from hippostream.gateway.routes.context import Hippostream, JsonObject, Reader, Writer, takes
from hippostream.schemas import Answer, Problem

MODEL = "hippostream"

_LISTED = {"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}

router = APIRouter(tags=["OpenAI"])


@router.get("/models")
async def models(caller: Reader) -> dict[str, Any]:
    return {"object": "list", "data": [_LISTED]}


@router.get("/models/{name:path}")
async def model(caller: Reader, name: str) -> dict[str, Any]:
    if name != MODEL:
        raise HttpError(404, "model_not_found", f"the only model is {MODEL!r}", "model")
    return _LISTED


@router.post(
    "/chat/completions",
    responses={200: {"description": "As OpenAI's.", "content": EVENT_STREAM}},
    openapi_extra=takes(ChatRequest),
)
async def complete(caller: Writer, client: Hippostream, body: JsonObject) -> Response:
    """The completion's id is the one to give feedback on. `hippostream` is its provenance."""
    request = read_chat_request(caller.owning(body))
    problem = request.problem
    events = follow(client, problem)
    if request.stream:
        first = await anext(events)  # until now, a failure can still be the response's status
        return EventSourceResponse(
            _chunks(request, problem, first, events), headers={"X-Accel-Buffering": "no"}
        )
    async with aclosing(events):
        [answer] = [event async for event in events if isinstance(event, Answer)]
    message = {"role": "assistant", "content": answer.reply}
    choice = {"index": 0, "message": message, "finish_reason": answer.finish_reason or "stop"}
    completion = {"choices": [choice], "usage": _usage(answer), MODEL: _provenance(request, answer)}
    return JSONResponse(_head(problem, answer.model, "chat.completion") | completion)


async def _chunks(
    request: ChatRequest,
    problem: Problem,
    first: Progress | Answer,
    later: AsyncGenerator[Progress | Answer, None],
) -> AsyncIterator[bytes]:
    head = _head(problem, first.model, "chat.completion.chunk")

    def chunk(delta: dict[str, str], finish_reason: str | None = None, **more: Any) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return server_event(head | {"choices": [choice], **more})

    event, sent = first, ""
    async with aclosing(later):
        yield chunk({"role": "assistant", "content": ""})
        try:
            while isinstance(event, Progress):
                if event.reply.startswith(sent) and event.reply != sent:
                    yield chunk({"content": event.reply.removeprefix(sent)})
                    sent = event.reply
                event = await anext(later)
        except (HttpError, HippostreamError) as error:
            yield server_event(as_http(error).body)
            return

    reply = event.reply or ""
    if not reply.startswith(sent):  # as when a source was retracted, and it was made again
        warning = "the reply was begun again, so the stream has its first beginning too"
        event = event.model_copy(update={"warnings": [*event.warnings, warning]})
        reply = f"{sent}\n\n{reply}"
    if reply != sent:
        yield chunk({"content": reply.removeprefix(sent)})
    yield chunk({}, event.finish_reason or "stop", **{MODEL: _provenance(request, event)})
    if request.stream_options.include_usage:
        yield server_event(head | {"choices": [], "usage": _usage(event)})
    yield format_sse_event(data_str="[DONE]")


def _head(problem: Problem, model: str | None, kind: str) -> dict[str, Any]:
    return {"id": problem.id, "object": kind, "created": int(time.time()), "model": model}


def _usage(answer: Answer) -> dict[str, int]:
    tokens = answer.usage.model_dump(include={"prompt_tokens", "completion_tokens"})
    return tokens | {"total_tokens": sum(tokens.values())}


def _provenance(request: ChatRequest, answer: Answer) -> dict[str, Any]:
    fields = answer.model_dump(
        include={"answer", "steps", "warnings", "group", "correct", "metadata"}
    )
    if request.model not in (None, MODEL, answer.model):
        fields["warnings"].append(f"the workers' model answered, and not {request.model!r}")
    return fields
