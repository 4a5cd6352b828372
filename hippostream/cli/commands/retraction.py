"""The commands that take out a source, a person's data or a tenant."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from hippostream.cli.app import CommandContext, command
from hippostream.cli.commands.backup import trimmed_result
from hippostream.cli.flags import TIMEOUT, Name, Tenant, Text, Timeout, UpdatedAt
from hippostream.cli.output import CommandResult, excerpt, receipts_result
from hippostream.cli.waiting import wait_for
from hippostream.errors import HippostreamError
from hippostream.schemas import DEFAULT_TENANT, Retraction

if TYPE_CHECKING:
    from hippostream.operations.erasure.remains import Remains

_STILL_IN_KAFKA = (
    "Kafka's log still holds their events. To clear it too, run this again with "
    "`--trim EXPORT`. `--verify` reports what is left."
)
_HELD = (
    "The erasure is not finished: the kept records may hold their data. "
    "Let those groups catch up, or delete them, and run this again."
)
_MOST_REMAINS_SHOWN = 40


@command()
async def retract(
    context: CommandContext,
    source_ids: list[Name],
    updated_at: UpdatedAt = None,
    tenant: Tenant = DEFAULT_TENANT,
    timeout: Timeout = TIMEOUT,
) -> CommandResult:
    """Take sources out, and all made from them."""
    checked = [Retraction(source_id=s, tenant=tenant, updated_at=updated_at) for s in source_ids]
    receipts = []
    for retraction in checked:
        is_held = await context.client.source(retraction.source_id or "", tenant=retraction.tenant)
        receipt = await wait_for(
            context.client.retract(retraction, timeout=None), "receipt", timeout
        )
        if not is_held:
            warning = "the tenant had no such source; one that comes later is turned away"
            receipt = receipt.model_copy(update={"warnings": [*receipt.warnings, warning]})
        receipts.append(receipt)
    return receipts_result(receipts)


@command()
async def forget(
    context: CommandContext,
    data_subject: Annotated[Name, Option(help="the person or account")],
    verify: Annotated[bool, Option(help="change nothing, and report what is left")] = False,
    trim: Annotated[
        Path | None, Option(parser=Path, help="clear Kafka too, and replace it by this export")
    ] = None,
    text: Annotated[
        list[Text] | None, Option(help="more for those two to look for, such as an e-mail address")
    ] = None,
    tenant: Tenant = DEFAULT_TENANT,
    timeout: Timeout = TIMEOUT,
) -> CommandResult:
    """Take out a person's sources, answers and runs, and all made from them."""
    texts = [data_subject, *(text or ())]
    if not all(map(str.strip, texts)):
        raise BadParameter("--data-subject and --text must not be blank")
    if verify and trim:
        raise BadParameter("--verify changes nothing, so run it after --trim")
    if text and not verify and not trim:
        raise BadParameter("--text goes with --verify or --trim")
    if verify:
        remains = await context.client.remains(*texts, tenant=tenant)
        notes = ["Nothing was changed: --verify only looks."] * bool(remains)
        return CommandResult({"remains": remains}, _described(remains), bool(remains), notes)
    had_any = await _has_sources(context, data_subject, tenant)
    forgetting = context.client.forget(data_subject, tenant=tenant, timeout=None)
    receipt = await wait_for(forgetting, "receipt", timeout)
    if receipt.error:
        return receipts_result([receipt], data_subject)
    done = f"The tenant {tenant!r} has forgotten {data_subject}."
    if not trim:
        notes = ["The tenant held no source of theirs. Check the id and --tenant."] * (not had_any)
        return CommandResult(receipt, done, notes=[*notes, _STILL_IN_KAFKA])
    trimmed = await context.client.trim(trim, erasing=texts, tenant=tenant)
    result = trimmed_result(trimmed, trim, before=[done])
    return result._replace(failed=True, notes=[*result.notes, _HELD]) if trimmed.unread else result


@command()
async def remove_tenant(
    context: CommandContext, tenant: Name, timeout: Timeout = TIMEOUT
) -> CommandResult:
    """Remove all that a tenant has."""
    return receipts_result(
        [await wait_for(context.client.remove_tenant(tenant), "receipt", timeout)], tenant
    )


@command()
async def influenced(
    context: CommandContext, source_id: Name, tenant: Tenant = DEFAULT_TENANT
) -> CommandResult:
    """List the answers and the runs that a source influenced."""
    answers = await context.client.influenced(source_id, tenant=tenant)
    lines = [f"{a.problem_id}, through {a.through}" if a.through else a.problem_id for a in answers]
    text = "\n".join(lines) or f"No recent answer cites {source_id!r}."
    return CommandResult({"answers": answers}, text)


async def _has_sources(context: CommandContext, data_subject: str, tenant: str) -> bool:
    """True if the memory cannot say, as before an upgrade: that must not hold up a request."""
    with suppress(HippostreamError):
        page = await context.client.sources(tenant=tenant, data_subject=data_subject, limit=1)
        return bool(page.sources)
    return True


def _described(remains: Sequence["Remains"]) -> str:
    lines = []
    for service, unit in (("Redis", "entries"), ("Kafka", "records")):
        left = [each for each in remains if each.service == service]
        total = sum(each.count for each in left)
        lines.append(f"{service}: {unit} left: {total:,}" if left else f"{service}: nothing left")
        lines += [
            f"  {each.place}: {each.count:,}, such as {excerpt(each.example)}"
            for each in left[:_MOST_REMAINS_SHOWN]
        ]
        if len(left) > _MOST_REMAINS_SHOWN:
            lines.append("  and more, which --json lists")
    return "\n".join(lines)
