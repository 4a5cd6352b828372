"""The commands that ask something of the memory."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hippostream.cli import output
from hippostream.cli.app import CommandContext, command
from hippostream.cli.flags import (
    TIMEOUT,
    Name,
    Tenant,
    Text,
    Timeout,
    Where,
    conditions_of,
    require_one,
)
from hippostream.cli.output import CommandResult
from hippostream.cli.run_file import run_so_far
from hippostream.cli.waiting import require_answers, wait_for
from hippostream.errors import HippostreamError
from hippostream.schemas import DEFAULT_TENANT, Mode, Problem, RecallKind
from hippostream.schemas.limits import MAX_RECALLED


@command()
async def ask(
    context: CommandContext,
    text: Text,
    id: Annotated[Name | None, Option(help="a known id repeats its answer")] = None,
    memory: Mode = "auto",
    instructions: Annotated[Text | None, Option(help="how the LLM is to answer")] = None,
    problem_type: Name | None = None,
    expected_answer: Annotated[Text | None, Option(help="check against it, and learn")] = None,
    interleave: Annotated[bool, Option(help="recall passages after each step")] = False,
    where: Where = None,
    tenant: Tenant = DEFAULT_TENANT,
    timeout: Timeout = TIMEOUT,
) -> CommandResult:
    """Solve a problem, and show what was recalled."""
    problem = Problem(
        problem=text,
        id=id,
        tenant=tenant,
        memory=memory,
        where=conditions_of(where),
        interleave=interleave,
        instructions=instructions,
        problem_type=problem_type,
        expected_answer=expected_answer,
        max_tokens=context.max_tokens,
    )
    await require_answers(context.settings)
    answer = await wait_for(context.client.ask(problem, timeout=None), "answer", timeout)
    return CommandResult(answer, output.format_answer(answer), failed=bool(answer.error))


@command()
async def recall(
    context: CommandContext,
    text: Annotated[Text | None, Argument()] = None,
    run: Annotated[Path | None, Option(parser=Path, help="a JSON file of a run so far")] = None,
    kind: Annotated[RecallKind | None, Option(help="only one kind")] = None,
    limit: Annotated[int, Option(min=1, max=MAX_RECALLED)] = 5,
    correct_only: Annotated[bool, Option(help="only steps of correct trajectories")] = False,
    where: Where = None,
    data_subject: Annotated[Name | None, Option(help="only this person's sources")] = None,
    since: Annotated[str | None, Option(help="a day, or a time")] = None,
    until: Annotated[str | None, Option(help="a day, or a time")] = None,
    min_relevance: Annotated[float, Option(min=0, max=1, help="0.3 drops the unrelated")] = 0,
    max_chars: Annotated[int | None, Option(min=1, help="of all items together")] = None,
    tenant: Tenant = DEFAULT_TENANT,
) -> CommandResult:
    """List the best stored steps and passages for a text."""
    require_one("a text or --run", text, run)
    so_far = run_so_far(run) if run else {}
    items = await context.client.recall(
        text,
        **so_far,
        tenant=tenant,
        kind=kind,
        limit=limit,
        correct_only=correct_only,
        where=conditions_of(where),
        data_subject=data_subject,
        since=since,
        until=until,
        min_relevance=min_relevance,
        max_chars=max_chars,
    )
    nothing = f"The tenant {tenant!r} has no such {kind or 'item'}s."
    return CommandResult(
        {"items": items}, "\n\n".join(map(output.format_recalled, items)) or nothing
    )


@command()
async def show(
    context: CommandContext, source_id: Name, tenant: Tenant = DEFAULT_TENANT
) -> CommandResult:
    """Print a stored trajectory or document."""
    from hippostream.memory.model.trajectory import UNPRINTED, StoredTrajectory

    if not (source := await context.client.source(source_id, tenant=tenant)):
        raise HippostreamError(f"The tenant {tenant!r} has no source {source_id!r}.")
    fields = {"kind": source.kind, **source.model_dump(exclude=UNPRINTED)}
    if isinstance(source, StoredTrajectory):
        return CommandResult(
            fields | {"step_ids": source.step_ids}, output.format_trajectory(source)
        )
    return CommandResult(fields, output.format_document(source))


@command()
async def stats(context: CommandContext, tenant: Tenant = DEFAULT_TENANT) -> CommandResult:
    """Count what a tenant's memory holds."""
    counts = await context.client.stats(tenant=tenant)
    return CommandResult(counts, output.format_stats(counts))
