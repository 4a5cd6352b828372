"""The commands that list what the memory holds, newest first."""

from datetime import datetime
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hippostream.cli.app import CommandContext, command
from hippostream.cli.flags import Name, Tenant, Where, conditions_of
from hippostream.cli.output import CommandResult
from hippostream.errors import HippostreamError
from hippostream.schemas import DEFAULT_TENANT, Outcome
from hippostream.schemas.inputs import MAX_PAGE_SIZE, PAGE_SIZE, SourceKind

if TYPE_CHECKING:
    from hippostream.operations.browsing.lists import ListedProblem, ListedRun, ListedSource

Limit = Annotated[int, Option(min=1, max=MAX_PAGE_SIZE)]
Cursor = Annotated[str | None, Option(help="go on from an earlier page")]

_VERDICTS = {True: "right", False: "wrong", None: None}


@command()
async def sources(
    context: CommandContext,
    kind: SourceKind | None = None,
    outcome: Outcome | None = None,
    data_subject: Annotated[Name | None, Option(help="only this person's")] = None,
    where: Where = None,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor = None,
    tenant: Tenant = DEFAULT_TENANT,
) -> CommandResult:
    """List the stored trajectories and documents."""
    page = await context.client.sources(
        tenant=tenant,
        kind=kind,
        outcome=outcome,
        data_subject=data_subject,
        where=conditions_of(where),
        limit=limit,
        cursor=cursor,
    )
    such = "such " if kind or outcome or data_subject or where else ""
    nothing = f"The tenant {tenant!r} has no {such}sources."
    return _result(page, list(map(_source, page.sources)), page.next, nothing)


@command()
async def problems(
    context: CommandContext,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor = None,
    tenant: Tenant = DEFAULT_TENANT,
) -> CommandResult:
    """List the problems whose answers are stored."""
    page = await context.client.problems(tenant=tenant, limit=limit, cursor=cursor)
    nothing = f"The tenant {tenant!r} has no stored answers."
    return _result(page, list(map(_problem, page.problems)), page.next, nothing)


@command()
async def runs(
    context: CommandContext,
    run_id: Annotated[Name | None, Argument(help="only this run")] = None,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor = None,
    tenant: Tenant = DEFAULT_TENANT,
) -> CommandResult:
    """List the runs that were given advice, with that advice."""
    if run_id:
        if not (run := await context.client.run(run_id, tenant=tenant)):
            raise HippostreamError(f"No run {run_id!r} of {tenant!r} has lately asked for advice.")
        return CommandResult(run, _run(run))
    page = await context.client.runs(tenant=tenant, limit=limit, cursor=cursor)
    nothing = f"No run of the tenant {tenant!r} has lately been given advice."
    return _result(page, list(map(_run, page.runs)), page.next, nothing)


def _result(page: object, entries: list[str], cursor: str | None, nothing: str) -> CommandResult:
    notes = [f"For more, add --cursor {cursor}"] if cursor else []
    return CommandResult(page, "\n".join(entries) or ("" if cursor else nothing), notes=notes)


def _entry(id_: str, time: datetime, facts: list[str | None], *lines: str | None) -> str:
    heading = f"{time:%Y-%m-%d %H:%M} UTC  {id_}  {', '.join(filter(None, facts))}".rstrip()
    return "\n".join([heading, *(indent(line, "    ") for line in lines if line)])


def _source(source: "ListedSource") -> str:
    facts = [
        source.outcome or source.kind,
        f"failed calls: {source.failed_calls}" if source.failed_calls else None,
        source.data_subject and f"data of {source.data_subject}",
    ]
    return _entry(source.id, source.updated_at, facts, source.title)


def _problem(problem: "ListedProblem") -> str:
    is_retracted = problem.status == "retracted"
    status = "a source that it cited was retracted" if is_retracted else problem.status
    facts = [status, _VERDICTS[problem.correct], problem.group and f"{problem.group} group"]
    answer = problem.answer and f"Answer: {problem.answer}"
    return _entry(problem.problem_id, problem.answered_at, facts, problem.problem, answer)


def _run(run: "ListedRun") -> str:
    facts = [_VERDICTS[run.correct], run.group and f"{run.group} group"]
    advice = (
        f"Before step {a.step + 1} ({a.trigger}):\n{indent(a.text, '  ')}" for a in run.advice
    )
    return _entry(run.run_id, run.advised_at, facts, run.title, *advice)
