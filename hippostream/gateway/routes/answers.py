"""The routes that ask, and that fetch or follow the answers."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import BaseModel

from hippostream.errors import HippostreamError, Refusal
from hippostream.gateway.errors import HttpError, as_http
from hippostream.gateway.routes.context import (
    Hippostream,
    JsonObject,
    Reader,
    Timeout,
    Writer,
    takes,
)
from hippostream.operations.browsing.inspection import Answered
from hippostream.schemas import Answer, Problem
from hippostream.schemas.wire import validate

EVENT_STREAM: dict[str, Any] = {EventSourceResponse.media_type: {}}

_KEEP_ALIVE = 15

router = APIRouter(tags=["answers"])


class Asked(BaseModel):
    """Kafka has the problem."""

    problem_id: str
    warnings: list[str] = []


@router.post(
    "/problems",
    responses={202: {"model": Asked, "description": "Without `wait`."}},
    openapi_extra=takes(Problem),
)
async def ask(
    caller: Writer,
    client: Hippostream,
    body: JsonObject,
    response: Response,
    wait: bool = True,
    timeout: Timeout = 600,
) -> Answer | Asked:
    """An answer that failed is an answer too: see its `status`."""
    problem = validate(Problem, caller.owning(body))
    if problem.reply_to:
        raise Refusal("invalid_event", "reply_to is for Kafka; here the answer is the response")
    problem_id = problem.id or uuid.uuid4().hex
    problem = problem.model_copy(update={"id": problem_id})
    if not wait:
        await client.publish(problem)
        response.status_code = 202
        return Asked(problem_id=problem_id, warnings=problem.warnings)
    try:
        return await client.ask(problem, timeout=timeout)
    except TimeoutError:
        message = f"no answer came in time; fetch it later, or ask again with the id {problem_id!r}"
        raise HttpError(504, "timeout", message) from None


@router.get("/answers", response_class=Response, responses={200: {"content": EVENT_STREAM}})
async def follow_answers(caller: Reader, client: Hippostream, request: Request) -> Response:
    """The tenant's answers from now on, as server-sent events. An `error` event ends them."""

    async def events() -> AsyncIterator[bytes]:
        try:
            async with client.following(tenant=caller.tenant) as next_answer:
                yield format_sse_event(comment="following")
                while True:
                    try:
                        answer = await asyncio.wait_for(next_answer(), _KEEP_ALIVE)
                        event = server_event(answer.model_dump())
                    except TimeoutError:
                        event = format_sse_event(comment="nothing new")
                    await request.app.state.access.identify(request)  # its key may be revoked
                    yield event
        except (HttpError, HippostreamError) as error:
            yield server_event(as_http(error).body, event="error")

    return EventSourceResponse(events(), headers={"X-Accel-Buffering": "no"})


@router.get("/answers/{problem_id:id}")
async def fetch_answer(caller: Reader, client: Hippostream, problem_id: str) -> Answered:
    """With its problem, and the latest verdict as `correct`."""
    if problem_id and (answer := await client.answer(problem_id, tenant=caller.tenant)):
        return answer
    raise unknown_answer()


def unknown_answer() -> HttpError:
    return HttpError(
        404, "unknown_answer", "there is no such answer: it is not made yet, or it has gone"
    )


def server_event(data: Any, event: str | None = None) -> bytes:
    return format_sse_event(data_str=orjson.dumps(data).decode(), event=event)
