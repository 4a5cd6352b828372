"""The routes that only the console uses. They change with it, so OpenAPI leaves them out."""

import asyncio
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from hippostream.client import Client
from hippostream.gateway.presenting.conversation import Exchange, conversation_of
from hippostream.gateway.presenting.formulas import Piece, with_formulas
from hippostream.gateway.presenting.markdown import rendered
from hippostream.gateway.routes import reading
from hippostream.gateway.routes.context import Hippostream, JsonObject, Reader
from hippostream.memory.model.trajectory import UNPRINTED, StoredTrajectory
from hippostream.operations.inspection import Influenced, SourceReport
from hippostream.runs.model import task_of
from hippostream.schemas import Event
from hippostream.schemas.wire import validate

_MOST_CHARACTERS = 200_000  # of one request; what comes after stays as it is written
_MOST_INFLUENCED = 50

router = APIRouter(include_in_schema=False)


class Texts(Event):
    texts: list[str] = Field(default=[], max_length=1000)
    markdown: bool = False


class Traced(Influenced):
    """With what its id stands for today. An answer that has lost a source is `gone`."""

    kind: Literal["answer", "run", "gone"]
    problem: str | None = None


class SourcePage(BaseModel):
    report: SourceReport
    title: str | None
    conversation: list[Exchange]
    influenced: list[Traced]


@router.post("/typeset", response_model=None)
async def typeset(caller: Reader, body: JsonObject) -> list[list[Piece]]:
    return await asyncio.to_thread(_typeset, validate(Texts, body))


@router.get(
    "/console/sources/{source_id:id}", response_model_exclude={"report": {"source": UNPRINTED}}
)
async def source_page(caller: Reader, client: Hippostream, source_id: str) -> SourcePage:
    report = await reading.source(caller, client, source_id)
    source, latest = report.source, report.influenced[::-1][:_MOST_INFLUENCED]
    traced = [await _traced(client, caller.tenant, each) for each in latest]
    if not isinstance(source, StoredTrajectory):
        return SourcePage(report=report, title=source.title, conversation=[], influenced=traced)
    return SourcePage(
        report=report,
        title=task_of([source.problem, *(turn.heard for turn in source.turns)]),
        conversation=await asyncio.to_thread(conversation_of, source),
        influenced=traced,
    )


def _typeset(request: Texts) -> list[list[Piece]]:
    pieces_of = rendered if request.markdown else with_formulas
    results: list[list[Piece]] = []
    room = _MOST_CHARACTERS
    for text in request.texts:
        room -= len(text)
        results.append(list(pieces_of(text)) if room >= 0 else [text])
    return results


async def _traced(client: Client, tenant: str, influenced: Influenced) -> Traced:
    id_, fields = influenced.problem_id, dict(influenced)
    if answer := await client.answer(id_, tenant=tenant):
        return Traced(kind="answer", problem=answer.problem, **fields)
    if isinstance(run := await client.source(id_, tenant=tenant), StoredTrajectory):
        return Traced(kind="run", problem=run.problem, **fields)
    is_run = await (await client.memory()).runs.get(tenant, id_)
    return Traced(kind="run" if is_run else "gone", **fields)
