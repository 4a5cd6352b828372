"""The `lessons` commands, which read, write, review and export the playbook."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import ValidationError
from typer import Argument, Option, Typer

from hippostream.cli.app import Command, CommandContext, app
from hippostream.cli.flags import TIMEOUT, Name, Tenant, Text, Timeout
from hippostream.cli.output import CommandResult, excerpt, receipts_result
from hippostream.cli.waiting import wait_for
from hippostream.errors import HippostreamError
from hippostream.schemas import DEFAULT_TENANT, WrittenLesson
from hippostream.schemas.lessons import LessonState
from hippostream.schemas.wire import describe

if TYPE_CHECKING:
    from hippostream.lessons.listing import Entry

LessonId = Annotated[Name, Argument(help="as `lessons list` shows it")]
RuleScope = Annotated[str | None, Option(help="where the rule holds; * for everywhere")]
Tool = Annotated[Name | None, Option(help="give it before a call of this tool")]
Call = Annotated[Name | None, Option(help="give it before a call that has this text")]
Error = Annotated[Name | None, Option(help="give it at a failure that has this text")]

group = Typer(rich_markup_mode=None)
app.add_typer(group, name="lessons", help="List, write, review and export the playbook.")
command = partial(group.command, cls=Command)


@command("list")
async def list_(
    context: CommandContext,
    scope: Annotated[str | None, Option(help="only this scope; by default all")] = None,
    state: Annotated[LessonState | None, Option(help="only these")] = None,
    tenant: Tenant = DEFAULT_TENANT,
) -> CommandResult:
    """List the rules, and then the learned lessons, best first."""
    entries = [e for e in await _all(context, tenant, scope) if state in (None, e.state)]
    text = "\n\n".join(map(_described, entries)) or "There are no such lessons."
    return CommandResult({"lessons": entries}, text)


@command()
async def show(
    context: CommandContext, lesson_id: LessonId, tenant: Tenant = DEFAULT_TENANT
) -> CommandResult:
    """Show a lesson with its evidence, and the runs that were told of it."""
    if not (report := await context.client.lesson(lesson_id, tenant=tenant)):
        raise _unknown(lesson_id)
    lines = [_described(report)]
    for run in report.evidence:
        lines += [f"Supported by {run.source_id}", *(f"  {excerpt(step)}" for step in run.steps)]
    for told in report.told:
        lines += [f"Told to {told.source_id}", *(f"  {excerpt(step)}" for step in told.next)]
    return CommandResult(report, "\n".join(lines))


@command()
async def add(
    context: CommandContext,
    text: Text,
    scope: RuleScope = None,
    tool: Tool = None,
    call: Call = None,
    error: Error = None,
    lesson_id: Annotated[Name | None, Option("--id", help="your own name for it")] = None,
    dry_run: Annotated[bool, Option(help="only show where recent runs would have got it")] = False,
    tenant: Tenant = DEFAULT_TENANT,
    timeout: Timeout = TIMEOUT,
) -> CommandResult:
    """Write a rule. Without --tool, --call or --error it is given at the start."""
    when = {"tool": tool, "call": call, "error": error}
    fields = {"text": text, "scope": scope or "", "when": when, "state": "active"}
    rule = _event(tenant=tenant, id=lesson_id, **fields)
    if not dry_run:
        return await _submit(context, rule, timeout)
    found = await context.client.preview(rule)
    lines = [f"It would have been given in {found.fired} of the latest {found.runs} runs."]
    lines += [f"{each.source_id}: {excerpt(each.text)}" for each in found.firings]
    return CommandResult(found, "\n".join(lines))


@command()
async def edit(
    context: CommandContext,
    lesson_id: LessonId,
    text: Annotated[Text | None, Argument(help="its new text")] = None,
    state: Annotated[LessonState | None, Option(help="retired dismisses it")] = None,
    scope: RuleScope = None,
    tool: Tool = None,
    call: Call = None,
    error: Error = None,
    tenant: Tenant = DEFAULT_TENANT,
    timeout: Timeout = TIMEOUT,
) -> CommandResult:
    """Change a lesson's text or state, or a rule's scope or moment."""
    when = {"tool": tool, "call": call, "error": error} if tool or call or error else None
    change = _event(tenant=tenant, id=lesson_id, text=text, state=state, scope=scope, when=when)
    return await _change(context, change, timeout)


@command()
async def approve(
    context: CommandContext,
    lesson_id: LessonId,
    trial: Annotated[bool, Option(help="only if the rule beats the control group")] = False,
    tenant: Tenant = DEFAULT_TENANT,
    timeout: Timeout = TIMEOUT,
) -> CommandResult:
    """Make a proposed lesson active."""
    state = "proposed" if trial else "active"
    change = _event(tenant=tenant, id=lesson_id, state=state, on_trial=trial or None)
    return await _change(context, change, timeout)


@command()
async def export(
    context: CommandContext,
    scope: Annotated[str | None, Option(help="only this scope; by default all")] = None,
    write: Annotated[
        Path | None, Option(parser=Path, metavar="FILE", help="keep them in a block of this file")
    ] = None,
    tenant: Tenant = DEFAULT_TENANT,
) -> CommandResult:
    """Print the active lessons as Markdown."""
    from hippostream.cli.agents_file import write_lessons
    from hippostream.lessons.listing import for_export, markdown_of, summary_of

    entries, notes = for_export(found := await _all(context, tenant, scope), scope), []
    if scope and all(each.scope != scope for each in found):
        notes.append(f"No lesson has the scope {scope!r}. `lessons list` shows the scopes.")
    if not write:
        notes += [] if entries else ["There is no active lesson to export."]
        return CommandResult({"lessons": entries}, markdown_of(entries), notes=notes)
    kept = summary_of(entries)
    notes += [f"{len(entries) - len(kept):,} more do not fit the block."] * (kept != entries)
    return CommandResult({"lessons": kept}, write_lessons(write, entries), notes=notes)


async def _all(context: CommandContext, tenant: str, scope: str | None) -> list["Entry"]:
    from hippostream.operations.browsing.playbook import all_lessons

    memory = await context.client.memory()
    return await memory.read_whole(all_lessons, context.settings, tenant, scope) or []


def _event(**fields: Any) -> WrittenLesson:
    try:
        return WrittenLesson(**fields)
    except ValidationError as error:
        raise HippostreamError(f"{describe(error)}.") from None


async def _change(context: CommandContext, change: WrittenLesson, timeout: float) -> CommandResult:
    """A mistyped id must not become a new rule."""
    from hippostream.memory.store.store import Store

    client, lesson_id, tenant = context.client, change.lesson_id, change.tenant
    # A lesson of like tasks is drawn for each task anew, and has no report.
    is_known = await client.lesson(lesson_id, tenant=tenant)
    if not is_known and not await (await client.memory()).read(Store.item, tenant, lesson_id):
        raise _unknown(lesson_id)
    return await _submit(context, change, timeout)


async def _submit(context: CommandContext, lesson: WrittenLesson, timeout: float) -> CommandResult:
    receipt = context.client.write_lesson(lesson, timeout=None)
    return receipts_result([await wait_for(receipt, "receipt", timeout)])


def _unknown(lesson_id: str) -> HippostreamError:
    return HippostreamError(f"No lesson has the id {lesson_id!r}. `lessons list` shows them.")


def _described(entry: "Entry") -> str:
    facts = [entry.kind, entry.state, f"by {entry.author}", f"runs: {entry.runs:,}"]
    facts += [f"scope: {entry.scope}"] if entry.scope else []
    facts += [f"{name}: {text}" for name, text in entry.when or () if text]
    lines = [f"{entry.id}  {'; '.join(facts)}", entry.text, entry.reason]
    if trial := entry.trial:
        counted = "Went wrong" if entry.kind == "rule" else "Met its error"
        lines.append(
            f"{counted}: {trial.told_met:,} of {trial.told:,} runs that were told, "
            f"and {trial.control_met:,} of {trial.control:,} in the control group."
        )
        if saved := trial.saved:
            interval = f"95% interval {100 * saved.low:+.0f} to {100 * saved.high:+.0f}"
            lines.append(f"It spares {100 * saved.value:+.0f} of 100 runs, {interval}.")
    return "\n  ".join(filter(None, lines))
