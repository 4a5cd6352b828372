"""The routes that only the console uses. They change with it, so OpenAPI leaves them out."""

import asyncio
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from hippostream.advice.following import Follower
from hippostream.client import Client
from hippostream.gateway.presenting.conversation import ChatExchange, conversation_of
from hippostream.gateway.presenting.formulas import Piece, with_formulas
from hippostream.gateway.presenting.markdown import rendered
from hippostream.gateway.presenting.pasted import run_in
from hippostream.gateway.routes import reading
from hippostream.gateway.routes.answers import unknown_answer
from hippostream.gateway.routes.context import Hippostream, JsonObject, Reader
from hippostream.memory.model.trajectory import UNPRINTED, StoredTrajectory
from hippostream.operations.browsing.inspection import Influenced, SourceReport
from hippostream.operations.browsing.lists import ProblemPage
from hippostream.runs.model import task_of
from hippostream.schemas import Advice, AdviceRequest, Event
from hippostream.schemas.fields import Scope, Text
from hippostream.schemas.inputs import PAGE_SIZE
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


class SourceView(BaseModel):
    report: SourceReport
    title: str | None
    conversation: list[ChatExchange]
    influenced: list[Traced]


class Pasted(Event):
    text: Text
    scope: Scope = ""


class Tried(BaseModel):
    """How a paste was read, and its advice."""

    is_a_request: bool
    steps: int
    scope: str
    advice: Advice


@router.post("/typeset", response_model=None)
async def typeset(caller: Reader, body: JsonObject) -> list[list[Piece]]:
    return await asyncio.to_thread(_typeset, validate(Texts, body))


@router.get(
    "/console/sources/{source_id:id}", response_model_exclude={"report": {"source": UNPRINTED}}
)
async def source_page(caller: Reader, client: Hippostream, source_id: str) -> SourceView:
    report = await reading.source(caller, client, source_id)
    source, latest = report.source, report.influenced[::-1][:_MOST_INFLUENCED]
    traced = [await _traced(client, caller.tenant, each) for each in latest]
    if not isinstance(source, StoredTrajectory):
        return SourceView(report=report, title=source.title, conversation=[], influenced=traced)
    return SourceView(
        report=report,
        title=task_of([source.problem, *(turn.heard for turn in source.turns)]),
        conversation=await asyncio.to_thread(conversation_of, source),
        influenced=traced,
    )


@router.get("/console/problems")
async def problems(
    caller: Reader,
    client: Hippostream,
    limit: reading.Limit = PAGE_SIZE,
    cursor: reading.Cursor = None,
    words: str = "",
) -> ProblemPage:
    """Keeps those of a page that have the words in their id, or anywhere in their question."""
    page = await reading.problems(caller, client, limit, cursor)
    for listed in list(page.problems) if words else ():
        answer = await client.answer(listed.problem_id, tenant=caller.tenant)
        if _folded(words) not in _folded(f"{listed.problem_id} {(answer or listed).problem}"):
            page.problems.remove(listed)
    return page


@router.get("/console/questions/{problem_id:id}")
async def question(caller: Reader, client: Hippostream, problem_id: str) -> str:
    """Gives the start of a question, which outlives an answer that has lost a source."""
    memory = await client.memory()
    if found := await memory.read(lambda store: store.answers.question(caller.tenant, problem_id)):
        return found.title
    raise unknown_answer()


@router.post("/console/try")
async def try_run(caller: Reader, client: Hippostream, body: JsonObject) -> Tried:
    """A pasted `run_id` is left out, or the advice would be noted and would enter the trial."""
    pasted, advisor = validate(Pasted, caller.owning(body)), await client.advisor()
    found = await asyncio.to_thread(run_in, pasted.text)
    fields = found or {"messages": [{"role": "user", "content": pasted.text}]}
    asked = {name: fields.get(name) for name in ("messages", "tools", "scope")}
    asked |= {"scope": pasted.scope or asked["scope"], "explain": True}
    request = validate(AdviceRequest, caller.owning(asked))
    advice = await advisor.advise_with(follower := Follower(), request)
    steps = len(follower.run.steps)
    return Tried(is_a_request=not found, steps=steps, scope=request.scope, advice=advice)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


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
