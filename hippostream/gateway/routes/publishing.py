"""The routes that publish sources, feedback, retractions and lessons."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from hippostream.actions.compaction import with_results_cut
from hippostream.actions.reading import run_of
from hippostream.client import Client
from hippostream.errors import Refusal
from hippostream.gateway.access.callers import Caller
from hippostream.gateway.errors import HttpError
from hippostream.gateway.own_runs import as_own_run
from hippostream.gateway.routes.context import Hippostream, Json, Timeout, Writer, takes
from hippostream.schemas import Document, Feedback, Receipt, Retraction, Trajectory, WrittenLesson
from hippostream.schemas.submitted import Submitted, subject_of
from hippostream.schemas.wire import validate

MAX_BATCH = 1000
MODELS: dict[str, type[Submitted]] = {
    "trajectories": Trajectory,
    "documents": Document,
    "feedback": Feedback,
    "retractions": Retraction,
    "lessons": WrittenLesson,
}

router = APIRouter(tags=["publishing"])


class Accepted(BaseModel):
    """Kafka has the events."""

    ids: list[str | None]
    warnings: list[str]
    """They may be about any of the events, such as a field that is not known."""


class Receipts(BaseModel):
    receipts: list[Receipt]


Result = Accepted | Receipt | Receipts


def _route(model: type[Submitted]) -> Callable[..., Awaitable[Result]]:
    async def publish(
        caller: Writer,
        client: Hippostream,
        body: Json,
        request: Request,
        response: Response,
        wait: bool = False,
        timeout: Timeout = 60,
    ) -> Result:
        """One event, or a list. If any is invalid, none is published."""
        if model is WrittenLesson and not caller.is_admin:
            raise HttpError(403, "not_admin", "lessons are written with a key of the scope admin")
        events = await asyncio.to_thread(
            _events, model, body, caller, client.settings.control_share
        )
        await request.app.state.access.charge(caller, len(events) - 1)
        if not wait:
            await client.publish(*events)
            ids = [event.id or subject_of(event) for event in events]
            return Accepted(ids=ids, warnings=sorted({w for e in events for w in e.warnings}))
        receipts = await receipts_for(client, events, timeout)
        response.status_code = 200
        return Receipts(receipts=receipts) if isinstance(body, list) else receipts[0]

    return publish


def _events(model: type[Submitted], body: Any, caller: Caller, share: float) -> list[Submitted]:
    listed = body if isinstance(body, list) else [body]
    if len(listed) > MAX_BATCH:
        raise Refusal("too_large", f"a batch may have up to {MAX_BATCH:,} events")
    events: list[Submitted] = []
    for number, fields in enumerate(listed):
        try:
            if not isinstance(fields, dict):
                raise Refusal("invalid_event", "an event must be a JSON object")
            event = validate(model, caller.owning(fields))
            run = run_of(event) if isinstance(event, Trajectory) else None
            # The cut is only tried here. The client masks first, so that no secret is cut in two.
            with_results_cut(event, run)
            if run:
                run.check()
        except Refusal as refusal:
            prefix = f"event {number}: " if listed is body else ""
            raise Refusal(refusal.error.code, f"{prefix}{refusal}") from None
        is_own_run = isinstance(event, Feedback) and isinstance(fields.get("used"), list)
        events.append(as_own_run(event, share) if is_own_run else event)  # type: ignore[arg-type]
    return events


async def receipts_for(client: Client, events: list[Submitted], timeout: float) -> list[Receipt]:
    try:
        return await client.submit_all(events, timeout=timeout)
    except TimeoutError:
        raise HttpError(
            504, "timeout", "no receipt came in time; sending the events again does no harm"
        ) from None


for name, event_model in MODELS.items():
    router.post(
        f"/{name}",
        name=f"Publish {name}",
        status_code=202,
        responses={200: {"model": Receipt | Receipts, "description": "With `wait`."}},
        openapi_extra=takes(event_model, or_a_list=True),
    )(_route(event_model))
