"""The commands that back up the memory, and make it anew."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hippostream.cli.app import CommandContext, command
from hippostream.cli.flags import TIMEOUT, AnyTenant, File, Timeout
from hippostream.cli.output import CommandResult, progress_bar
from hippostream.cli.waiting import waiting_for

if TYPE_CHECKING:
    from hippostream.operations.erasure.trimming import Trimmed


@command()
async def export(context: CommandContext, file: File, tenant: AnyTenant = None) -> CommandResult:
    """Write the memory to a file, compressed if its name ends in .gz."""
    counts = await context.client.export(file, tenant=tenant)
    return CommandResult(counts, f"Wrote {file}: {_listed(counts)}.")


@command()
async def restore(
    context: CommandContext, file: File, tenant: AnyTenant = None, timeout: Timeout = TIMEOUT
) -> CommandResult:
    """Add an export to the memory."""
    client = context.client  # loading it is no part of the wait
    async with waiting_for("receipt", timeout) as progressed:
        with progress_bar("Restoring", progressed) as show:
            counts = await client.restore(file, tenant=tenant, timeout=None, progress=show)
    return CommandResult(
        counts, f"Restored {file}: {_listed(counts)}.", failed="rejected" in counts
    )


@command()
async def trim(context: CommandContext, file: File) -> CommandResult:
    """Export the memory to a file, and delete from Kafka the records that it replaces."""
    return trimmed_result(await context.client.trim(file), file)


@command()
async def sweep(
    context: CommandContext,
    verdicts: Annotated[bool, Option(help="those too, and what was learned from them")] = False,
    tenant: AnyTenant = None,
) -> CommandResult:
    """Drop the tombstones that are older than all of a trimmed log."""
    swept = await context.client.sweep(tenant=tenant, verdicts=verdicts)
    text = f"Dropped: tombstones {swept.tombstones:,}, verdicts {swept.verdicts:,}."
    notes = ["A new import of one of those sources now brings it back."] * bool(swept.tombstones)
    if swept.tombstones or swept.verdicts:
        notes.append("Earlier exports still have them, so run `hippostream trim` again.")
    else:
        notes.append("Only what is older than all of the log goes. `hippostream trim` trims it.")
    return CommandResult(swept, text, notes=notes)


@command()
async def rebuild(
    context: CommandContext,
    export: Annotated[
        Path | None, Option("--from", parser=Path, help="an export to start at")
    ] = None,
    allow_gaps: Annotated[bool, Option(help="do without what the log has lost")] = False,
    abort: Annotated[bool, Option(help="give up an unfinished rebuild")] = False,
) -> CommandResult:
    """Make the memory anew from the log while it serves; --embedder and --shards change it."""
    if abort:
        aborted = await context.client.abort_rebuild()
        text = "The rebuild is given up." if aborted else "No rebuild is under way."
        return CommandResult({"aborted": aborted}, text)
    with progress_bar("Replaying") as show:
        built = await context.client.rebuild(
            from_export=export, allow_gaps=allow_gaps, progress=show
        )
    lost = f" The log had lost {built.missing:,}." if built.missing else ""
    live = f"Live now: embedder {built.embedder}, shards {built.shards}."
    return CommandResult(built, f"Replayed {built.replayed:,} records.{lost} {live}")


@command()
async def upgrade(context: CommandContext) -> CommandResult:
    """Bring what an earlier release stored to the present format, while it serves."""
    with progress_bar("Upgrading") as show:
        built = await context.client.upgrade(progress=show)
    text = "The memory is upgraded." if built else "The memory needs no upgrade."
    return CommandResult({"upgraded": bool(built)}, text)


def trimmed_result(trimmed: "Trimmed", file: Path, before: Sequence[str] = ()) -> CommandResult:
    lines = [
        *before,
        f"Wrote {file}: {_listed(trimmed.exported)}.",
        f"Deleted from Kafka: {_listed(trimmed.deleted)}.",
    ]
    notes = [
        f"Some records of {topic} are kept, as these have yet to read them: {', '.join(groups)}."
        for topic, groups in trimmed.unread.items()
    ]
    notes.append(f"Keep {file}. From now on, rebuild with `hippostream rebuild --from {file}`.")
    return CommandResult(trimmed, "\n".join(lines), notes=notes)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "nothing"
