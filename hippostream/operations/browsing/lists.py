"""What a tenant's memory holds, newest first and a page at a time."""

import asyncio
import base64
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import BaseModel

from hippostream.errors import HippostreamError, Refusal
from hippostream.memory.model.changes import Source
from hippostream.memory.model.listing import Position, SourceFilter, title_of
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.store.side.runs import AdvisedRun
from hippostream.memory.store.store import Store
from hippostream.operations.browsing.inspection import verdict_on
from hippostream.runs.model import task_of
from hippostream.schemas import Group, Outcome, Trigger
from hippostream.schemas.fields import time_at
from hippostream.schemas.inputs import MAX_PAGE_SIZE, SourceKind

_MOST_VALUES = 100
_LAST_OF_9999 = 253_402_300_799_999


class UpgradeNeeded(HippostreamError):
    pass


class ListedSource(BaseModel):
    id: str
    kind: SourceKind | str
    title: str
    """The start of a trajectory's request, or of a document's title or text."""
    outcome: Outcome | None = None
    updated_at: datetime
    data_subject: str | None
    metadata: dict[str, Any] | None
    steps: int | None = None
    failed_calls: int | None = None
    """It is null unless the source is a run that called tools."""


class ListedProblem(BaseModel):
    problem_id: str
    problem: str
    """This is only the start of its text."""
    answered_at: datetime
    status: Literal["answered", "failed", "retracted"] | str
    """`retracted` if the answer has gone with a source that it cited."""
    answer: str | None = None
    """The start of the final answer."""
    correct: bool | None = None
    group: Group | None = None


class ListedAdvice(BaseModel):
    trigger: Trigger
    text: str
    step: int
    """How many of the run's steps came before it."""
    given_at: datetime
    item_ids: list[str]
    source_ids: list[str]


class ListedRun(BaseModel):
    run_id: str
    title: str | None
    """It is null unless a trajectory with the run's id is stored."""
    advised_at: datetime
    """The time of the latest advice, or else of the first request for any."""
    group: Group | None
    correct: bool | None
    advice: list[ListedAdvice]
    told: dict[str, int]
    """The step at which it was first told each lesson, or would have been as a control.

    This stays when the advice has gone with a source that it cited.
    """


class SourcePage(BaseModel):
    sources: list[ListedSource] = []
    next: str | None = None
    """The `cursor` of the next page, or null on the last. A short page need not be the last."""


class ProblemPage(BaseModel):
    problems: list[ListedProblem] = []
    next: str | None = None


class RunPage(BaseModel):
    runs: list[ListedRun] = []
    next: str | None = None


@dataclass(frozen=True)
class Paging:
    limit: int
    below: Position | None

    @classmethod
    def of(cls, limit: int, cursor: str | None) -> "Paging":
        if not 1 <= limit <= MAX_PAGE_SIZE:
            raise ValueError(f"limit must be from 1 to {MAX_PAGE_SIZE}")
        try:
            return cls(limit, Position.parse(base64.b16decode(cursor).decode()) if cursor else None)
        except ValueError:
            raise Refusal("invalid_request", "the cursor must be the `next` of a page") from None


def source_filter(
    kind: SourceKind | None,
    outcome: Outcome | None,
    data_subject: str | None,
    where: Mapping[str, Any] | None,
) -> SourceFilter:
    if kind not in (None, *get_args(SourceKind)):
        raise ValueError("kind must be trajectory or document")
    if outcome not in (None, *get_args(Outcome)):
        raise ValueError("outcome must be correct, incorrect or unknown")
    where = dict(where or {})
    if sum(len(each) if isinstance(each, list) else 1 for each in where.values()) > _MOST_VALUES:
        raise Refusal("invalid_request", f"where may have up to {_MOST_VALUES} values")
    return SourceFilter(kind, outcome, data_subject, where)


async def source_page(store: Store, tenant: str, paging: Paging, only: SourceFilter) -> SourcePage:
    _require_lists(store)
    positions, end = await store.heads.listed(tenant, only, paging.below, paging.limit)
    sources = await store.heads.sources(tenant, [each.id for each in positions])
    listed = [_listed_source(sources[id_], time) for time, id_ in positions if id_ in sources]
    return SourcePage(sources=listed, next=_cursor(end))


async def problem_page(store: Store, tenant: str, paging: Paging) -> ProblemPage:
    _require_lists(store)
    positions, end = await store.answers.recent(tenant).stretch(paging.below, paging.limit)
    listed = [await _listed_problem(store, tenant, each) for each in positions]
    return ProblemPage(problems=list(filter(None, listed)), next=_cursor(end))


async def run_page(store: Store, tenant: str, paging: Paging) -> RunPage:
    positions, end = await store.runs.recent(tenant).stretch(paging.below, paging.limit)
    runs = {each.id: await store.runs.get(tenant, each.id) for each in positions}
    advised = {run_id: run for run_id, run in runs.items() if run and run.given}
    return RunPage(runs=await _listed_runs(store, tenant, advised), next=_cursor(end))


async def advised_run(store: Store, tenant: str, run_id: str) -> ListedRun | None:
    run = await store.runs.get(tenant, run_id)
    return (await _listed_runs(store, tenant, {run_id: run}))[0] if run else None


async def titles_of(store: Store, tenant: str, source_ids: list[str]) -> dict[str, str]:
    """Leaves out the sources that are not stored."""
    sources = await store.heads.sources(tenant, source_ids)
    return {id_: _title(source) for id_, source in sources.items()}


def _require_lists(store: Store) -> None:
    if store.generation.is_of_format_1:
        raise UpgradeNeeded(
            "This memory is in an earlier storage format, which has no lists. "
            "Run `hippostream upgrade`; the memory keeps serving meanwhile."
        )


def _time(epoch_ms: int) -> datetime:
    return time_at(min(epoch_ms, _LAST_OF_9999))


def _cursor(position: Position | None) -> str | None:
    return base64.b16encode(str(position).encode()).decode() if position else None


def _title(source: Source) -> str:
    if isinstance(source, StoredTrajectory):
        return title_of(task_of([source.problem, *(turn.heard for turn in source.turns)]))
    return title_of(source.title or source.text)


def _listed_source(source: Source, time: int) -> ListedSource:
    listed = ListedSource(
        id=source.id,
        kind=source.kind,
        title=_title(source),
        updated_at=_time(time),
        data_subject=source.data_subject,
        metadata=source.metadata,
    )
    if isinstance(source, StoredTrajectory):
        failures = [turn.failed for turn in source.turns if turn.tool]
        listed.outcome, listed.steps = source.outcome, len(source.steps)
        listed.failed_calls = sum(failures) if failures else None
    return listed


async def _listed_problem(store: Store, tenant: str, position: Position) -> ListedProblem | None:
    problem_id, time = position.id, _time(position.time)
    if stored := await store.answers.get(tenant, problem_id):
        answer = stored.answer
        return ListedProblem(
            problem_id=problem_id,
            problem=title_of(stored.problem),
            answered_at=time,
            status=answer.status,
            answer=title_of(answer.answer) if answer.status == "answered" else None,
            correct=await verdict_on(store, tenant, stored),
            group=answer.group,
        )
    if not (question := await store.answers.question(tenant, problem_id)):
        return None
    return ListedProblem(
        problem_id=problem_id, problem=question.title, answered_at=time, status="retracted"
    )


async def _listed_runs(store: Store, tenant: str, runs: dict[str, AdvisedRun]) -> list[ListedRun]:
    titles = await titles_of(store, tenant, list(runs))
    verdicts = await asyncio.gather(*(store.verdict(tenant, run_id) for run_id in runs))
    return [
        ListedRun(
            run_id=run_id,
            title=titles.get(run_id),
            advised_at=_time(max((each.at for each in run.given), default=run.begun_at)),
            group=run.group,
            told=run.told,
            correct=verdict.correct if verdict else None,
            advice=[
                ListedAdvice(**dict(each), given_at=_time(each.at))
                for each in sorted(run.given, key=lambda each: (each.step, each.at))
            ],
        )
        for (run_id, run), verdict in zip(runs.items(), verdicts, strict=True)
    ]
