"""The commands that give advice, show what it is drawn from, and keep things out of it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hippostream.cli.app import CommandContext, command
from hippostream.cli.flags import TIMEOUT, Name, Tenant, Timeout, Where, conditions_of, require_one
from hippostream.cli.output import CommandResult, receipts_result
from hippostream.cli.run_file import run_so_far
from hippostream.cli.waiting import wait_for
from hippostream.errors import HippostreamError
from hippostream.schemas import DEFAULT_TENANT, Failure
from hippostream.schemas.advice import DEFAULT_MAX_CHARS
from hippostream.schemas.limits import MAX_ADVICE_CHARS, MAX_RECALLED

Target = Annotated[Name, Argument(help="a lesson's id, or a tool's name")]


@command()
async def advise(
    context: CommandContext,
    file: Annotated[Path | None, Argument(parser=Path, help="a run so far, or -")] = None,
    run: Annotated[Path | None, Option(parser=Path, help="the same, as for recall")] = None,
    run_id: Annotated[Name | None, Option(help="so that it is told nothing twice")] = None,
    max_chars: Annotated[int, Option(min=1, max=MAX_ADVICE_CHARS)] = DEFAULT_MAX_CHARS,
    where: Where = None,
    scope: Annotated[str, Option(help="where the agent works, such as a repository")] = "",
    explain: Annotated[bool, Option(help="say why this is the advice")] = False,
    tenant: Tenant = DEFAULT_TENANT,
) -> CommandResult:
    """Print the advice for a run so far, if there is any."""
    require_one("a file or --run", file, run)
    so_far = run_so_far(file or run or Path())
    messages = so_far["messages"] or [{"role": "user", "content": so_far["problem"]}]
    advice = await context.client.advise(
        messages,
        tenant=tenant,
        run_id=run_id,
        where=conditions_of(where),
        max_chars=max_chars,
        scope=scope,
        explain=True,
    )
    why = advice.why or []
    notes = why * explain if advice.advice else [f"No advice: {' '.join(why)}"]
    shown = advice if explain else advice.model_copy(update={"why": None})
    return CommandResult(shown, advice.advice or "", notes=notes)


@command()
async def failures(
    context: CommandContext,
    tool: Annotated[Name | None, Option(help="only this tool's")] = None,
    limit: Annotated[int, Option(min=1, max=MAX_RECALLED)] = 20,
    tenant: Tenant = DEFAULT_TENANT,
) -> CommandResult:
    """List the errors that recur, each with the repair that works."""
    found = await context.client.failures(tenant=tenant, tool=tool, limit=limit)
    nothing = f"The tenant {tenant!r} has no failed calls{f' of {tool!r}' if tool else ''}."
    return CommandResult({"failures": found}, "\n\n".join(map(_described, found)) or nothing)


@command()
async def mute(
    context: CommandContext,
    target: Target,
    tenant: Tenant = DEFAULT_TENANT,
    timeout: Timeout = TIMEOUT,
) -> CommandResult:
    """Keep a lesson, or all calls of a tool, out of advice."""
    receipt = context.client.mute(target, tenant=tenant, timeout=None)
    return receipts_result([await wait_for(receipt, "receipt", timeout)], target)


@command()
async def unmute(
    context: CommandContext,
    target: Target,
    tenant: Tenant = DEFAULT_TENANT,
    timeout: Timeout = TIMEOUT,
) -> CommandResult:
    """Let it into advice again."""
    if target not in await context.client.muted(tenant=tenant):
        raise HippostreamError(f"{target!r} is not muted. `hippostream muted` lists what is.")
    receipt = context.client.mute(target, muted=False, tenant=tenant, timeout=None)
    return receipts_result([await wait_for(receipt, "receipt", timeout)], target)


@command()
async def muted(context: CommandContext, tenant: Tenant = DEFAULT_TENANT) -> CommandResult:
    """List what is kept out of advice."""
    targets = await context.client.muted(tenant=tenant)
    return CommandResult({"muted": targets}, "\n".join(targets) or "Nothing is muted.")


def _described(failure: Failure) -> str:
    lines = [
        f"{failure.tool}: {failure.error}",
        f"  calls: {failure.count:,}; runs: {failure.runs:,}; repaired in: {failure.repaired:,}",
        f"  failed  {failure.example.text}",
    ]
    if repair := failure.repair:
        lines += [f"  worked  {repair.text}", f"          item {repair.id}; runs: {repair.runs:,}"]
    return "\n".join(lines)
