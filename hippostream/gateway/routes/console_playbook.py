"""The routes that only the console's playbook uses."""

from fastapi import APIRouter
from pydantic import BaseModel

from hippostream.client import Client
from hippostream.gateway.routes import lessons
from hippostream.gateway.routes.context import Hippostream, JsonObject, Reader
from hippostream.lessons.listing import Entry, for_export, markdown_of
from hippostream.operations.browsing.lists import titles_of
from hippostream.operations.browsing.playbook import LessonReport, Preview, all_lessons
from hippostream.schemas.lessons import is_learned

router = APIRouter(include_in_schema=False)


class ListedLesson(Entry):
    is_minor: bool = False


class LessonView(BaseModel):
    lesson: LessonReport | None
    titles: dict[str, str]
    """Those of the runs that it names, by their ids."""
    is_learned: bool
    is_muted: bool


class PreviewPage(BaseModel):
    preview: Preview
    titles: dict[str, str]


@router.get("/console/lessons")
async def playbook(caller: Reader, client: Hippostream) -> list[ListedLesson]:
    """Gives them all at once, since each page of them would take the work of all."""
    return [ListedLesson(**dict(each)) for each in await _lessons(client, caller.tenant, None)]


@router.get("/console/export")
async def export(caller: Reader, client: Hippostream, scope: str | None = None) -> str:
    return markdown_of(for_export(await _lessons(client, caller.tenant, scope), scope))


@router.get("/console/lessons/{lesson_id:id}")
async def lesson_page(caller: Reader, client: Hippostream, lesson_id: str) -> LessonView:
    report = await client.lesson(lesson_id, tenant=caller.tenant)
    named = (
        [run.source_id for runs in (report.evidence, report.told) for run in runs] if report else []
    )
    return LessonView(
        lesson=report,
        titles=await _titles(client, caller.tenant, named),
        is_learned=is_learned(lesson_id),
        is_muted=lesson_id in await client.muted(tenant=caller.tenant),
    )


@router.post("/console/preview")
async def preview_page(caller: Reader, client: Hippostream, body: JsonObject) -> PreviewPage:
    preview = await lessons.preview(caller, client, body)
    named = [firing.source_id for firing in preview.firings]
    return PreviewPage(preview=preview, titles=await _titles(client, caller.tenant, named))


async def _lessons(client: Client, tenant: str, scope: str | None) -> list[Entry]:
    memory = await client.memory()
    return await memory.read_whole(all_lessons, client.settings, tenant, scope) or []


async def _titles(client: Client, tenant: str, source_ids: list[str]) -> dict[str, str]:
    return await (await client.memory()).read(titles_of, tenant, source_ids) or {}
