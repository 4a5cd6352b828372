"""The routes that read the memory, and how the workers are doing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel

from hippostream.bookkeeping.api_keys import KeyScope
from hippostream.gateway.errors import HttpError
from hippostream.gateway.own_runs import Recollection, recall_for
from hippostream.gateway.routes.context import Hippostream, JsonObject, Reader, takes
from hippostream.kafka.log import Activity
from hippostream.memory.model.trajectory import UNPRINTED
from hippostream.memory.store.store import Stats
from hippostream.operations.browsing.inspection import SourceReport
from hippostream.operations.browsing.lists import (
    ListedRun,
    ProblemPage,
    RunPage,
    SourcePage,
    UpgradeNeeded,
)
from hippostream.operations.dead_letters import DeadLetter, Unowned
from hippostream.schemas import Outcome
from hippostream.schemas.inputs import MAX_PAGE_SIZE, PAGE_SIZE, RecallRequest, SourceKind
from hippostream.schemas.wire import check_tenant, validate

_LETTERS_A_PARTITION = 200

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]

router = APIRouter(tags=["reading"])


class Whoami(BaseModel):
    tenant: str
    scope: KeyScope
    has_key: bool
    is_admin: bool
    """Whether it may also write and approve lessons."""


class DeadLetters(BaseModel):
    dead_letters: list[DeadLetter]
    unowned: list[Unowned]
    """Counts of those that a tenant is not shown, since they may be another's."""


@router.post("/recall", openapi_extra=takes(RecallRequest))
async def recall(caller: Reader, client: Hippostream, body: JsonObject) -> Recollection:
    """Straight from Redis, with no LLM."""
    check_tenant(request := validate(RecallRequest, caller.owning(body)))
    return await recall_for(client, request)


@router.get("/sources")
async def sources(
    caller: Reader,
    client: Hippostream,
    request: Request,
    kind: SourceKind | None = None,
    outcome: Outcome | None = None,
    data_subject: Annotated[str | None, Query(min_length=1)] = None,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor = None,
) -> SourcePage:
    """Newest first. `where.KEY=VALUE` filters on the metadata; repeat it for any of several."""
    where = {
        name.removeprefix("where."): request.query_params.getlist(name)
        for name in request.query_params
        if name.startswith("where.")
    }
    with _needing_lists():
        return await client.sources(
            tenant=caller.tenant,
            kind=kind,
            outcome=outcome,
            data_subject=data_subject,
            where=where,
            limit=limit,
            cursor=cursor,
        )


@router.get("/problems")
async def problems(
    caller: Reader, client: Hippostream, limit: Limit = PAGE_SIZE, cursor: Cursor = None
) -> ProblemPage:
    """Those whose answers are stored, newest first."""
    with _needing_lists():
        return await client.problems(tenant=caller.tenant, limit=limit, cursor=cursor)


@router.get("/runs")
async def runs(
    caller: Reader, client: Hippostream, limit: Limit = PAGE_SIZE, cursor: Cursor = None
) -> RunPage:
    """Those that were given advice, the latest advised first."""
    return await client.runs(tenant=caller.tenant, limit=limit, cursor=cursor)


@router.get("/runs/{run_id:id}")
async def run(caller: Reader, client: Hippostream, run_id: str) -> ListedRun:
    if run_id and (found := await client.run(run_id, tenant=caller.tenant)):
        return found
    raise HttpError(404, "unknown_run", "no run with this id has lately asked for advice")


@router.get("/sources/{source_id:id}", response_model_exclude={"source": UNPRINTED})
async def source(caller: Reader, client: Hippostream, source_id: str) -> SourceReport:
    if source_id and (report := await client.report(source_id, tenant=caller.tenant)):
        return report
    raise HttpError(404, "unknown_source", "there is no such source: it never came, or it has gone")


@router.get("/stats")
async def stats(caller: Reader, client: Hippostream) -> Stats:
    return await client.stats(tenant=caller.tenant)


@router.get("/activity")
async def activity(caller: Reader, client: Hippostream) -> dict[str, Activity]:
    """For each topic that workers read. Tenants share the topics, and so these counts."""
    return await client.activity()


@router.get("/dead-letters")
async def dead_letters(caller: Reader, client: Hippostream) -> DeadLetters:
    """The latest. Where there are no keys and no tenant is named, they are everybody's."""
    letters = await client.dead_letters(tenant=caller.named_tenant, reach=_LETTERS_A_PARTITION)
    unowned = (
        await client.unowned_letters(reach=_LETTERS_A_PARTITION) if caller.named_tenant else []
    )
    return DeadLetters(dead_letters=letters, unowned=unowned)


@router.get("/whoami")
async def whoami(caller: Reader) -> Whoami:
    scope: KeyScope = "write" if caller.may_write else "read"
    return Whoami(
        tenant=caller.tenant, scope=scope, has_key=caller.has_key, is_admin=caller.is_admin
    )


@contextmanager
def _needing_lists() -> Iterator[None]:
    try:
        yield
    except UpgradeNeeded as error:
        raise HttpError(409, "upgrade_needed", str(error)) from None
