"""The routes of advice, and of the failures that it is drawn from."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from hippostream.gateway.routes.context import Hippostream, JsonObject, Reader, takes
from hippostream.schemas import Advice, AdviceRequest, Failure
from hippostream.schemas.limits import MAX_RECALLED
from hippostream.schemas.wire import check_tenant, validate

router = APIRouter(tags=["advice"])


class Failures(BaseModel):
    failures: list[Failure]


@router.post("/advise", openapi_extra=takes(AdviceRequest))
async def advise(caller: Reader, client: Hippostream, body: JsonObject) -> Advice:
    """For a run so far: a few hundred characters for its prompt, or nothing. No LLM is used."""
    check_tenant(request := validate(AdviceRequest, caller.owning(body)))
    advice = await (await client.advisor()).advise(request)
    return advice.model_copy(update={"warnings": request.warnings})


@router.get("/failures")
async def failures(
    caller: Reader,
    client: Hippostream,
    tool: str | None = None,
    limit: Annotated[int, Query(ge=1, le=MAX_RECALLED)] = 20,
) -> Failures:
    """The errors that recur, commonest first."""
    return Failures(failures=await client.failures(tenant=caller.tenant, tool=tool, limit=limit))
