"""The commands that judge answers and runs, and that look after the retired items."""

from typing import Annotated

from typer import Argument, Option

from hippostream.cli.app import CommandContext, command
from hippostream.cli.flags import TIMEOUT, Name, Tenant, Timeout, UpdatedAt, require_one
from hippostream.cli.output import CommandResult, format_recalled, receipts_result
from hippostream.cli.waiting import wait_for
from hippostream.schemas import DEFAULT_TENANT, Feedback


@command()
async def feedback(
    context: CommandContext,
    problem_id: Annotated[Name | None, Argument()] = None,
    source_id: Annotated[Name | None, Option(help="judge this trajectory")] = None,
    correct: bool = False,
    incorrect: bool = False,
    used: Annotated[
        list[str] | None,
        Option(metavar="ID", help="an item that your run drew on; repeat it for each"),
    ] = None,
    updated_at: UpdatedAt = None,
    tenant: Tenant = DEFAULT_TENANT,
    timeout: Timeout = TIMEOUT,
) -> CommandResult:
    """Say whether an answer, a run or a trajectory was right."""
    require_one("a problem's id or --source-id", problem_id, source_id)
    require_one("--correct or --incorrect", correct, incorrect)
    subject = {"tenant": tenant, "problem_id": problem_id, "source_id": source_id}
    verdict = Feedback(**subject, correct=correct, used=used, updated_at=updated_at)
    receipt = await wait_for(context.client.feedback(verdict, timeout=None), "receipt", timeout)
    return receipts_result([receipt], verdict.subject)


@command()
async def reinstate(
    context: CommandContext,
    item_id: Name,
    tenant: Tenant = DEFAULT_TENANT,
    timeout: Timeout = TIMEOUT,
) -> CommandResult:
    """Bring a retired item back."""
    receipt = context.client.reinstate(item_id, tenant=tenant, timeout=None)
    return receipts_result([await wait_for(receipt, "receipt", timeout)], item_id)


@command()
async def retired(context: CommandContext, tenant: Tenant = DEFAULT_TENANT) -> CommandResult:
    """List the items that kept failing."""
    items = await context.client.retired(tenant=tenant)
    text = "\n\n".join(
        f"{each.item.id}: {each.right} right, {each.wrong} wrong\n{format_recalled(each.item)}"
        for each in items
    )
    return CommandResult({"retired": items}, text or f"The tenant {tenant!r} has no retired items.")
