"""The routes that read the playbook. Lessons are written as other events are published."""

from fastapi import APIRouter

from hippostream.gateway.errors import HttpError
from hippostream.gateway.routes.context import Hippostream, JsonObject, Reader, takes
from hippostream.gateway.routes.reading import Cursor, Limit
from hippostream.operations.browsing.playbook import LessonPage, LessonReport, Preview
from hippostream.schemas import WrittenLesson
from hippostream.schemas.inputs import PAGE_SIZE
from hippostream.schemas.lessons import LessonState
from hippostream.schemas.wire import check_tenant, validate

router = APIRouter(tags=["lessons"])


@router.get("/lessons")
async def lessons(
    caller: Reader,
    client: Hippostream,
    scope: str | None = None,
    state: LessonState | None = None,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor = None,
) -> LessonPage:
    """Rules first, and then each scope's learned lessons, best first."""
    return await client.lessons(
        tenant=caller.tenant, scope=scope, state=state, limit=limit, cursor=cursor
    )


@router.post("/lessons/preview", openapi_extra=takes(WrittenLesson))
async def preview(caller: Reader, client: Hippostream, body: JsonObject) -> Preview:
    """Where a rule would have been given in the latest runs. Nothing is saved."""
    check_tenant(rule := validate(WrittenLesson, caller.owning(body)))
    return await client.preview(rule)


@router.get("/lessons/{lesson_id:id}")
async def lesson(caller: Reader, client: Hippostream, lesson_id: str) -> LessonReport:
    """A lesson with its evidence, and with the runs that were told of it."""
    if not (report := await client.lesson(lesson_id, tenant=caller.tenant)):
        raise HttpError(404, "not_found", "there is no such lesson")
    return report
