"""The `import` command."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hippostream.cli.app import CommandContext, command
from hippostream.cli.flags import TIMEOUT, Maps, Tenant, Timeout, mapping_of
from hippostream.cli.local_logs import scope_of
from hippostream.cli.output import CommandResult, excerpt, progress_bar, warn
from hippostream.cli.waiting import waiting_for
from hippostream.schemas import DEFAULT_TENANT, Outcome

if TYPE_CHECKING:
    from hippostream.importer.summary import FileSummary, ImportSummary

_LINES_PRINTED = 20
_PIECES_PRINTED = 8
_UNKNOWN = (
    "No outcome is known for {count:,}: `recall` finds their steps, but workers never show them to "
    "the LLM. If they went well, import them again with --outcome correct, or judge each "
    "with `hippostream feedback --source-id ID --correct`."
)


@command("import")
async def import_files(
    context: CommandContext,
    files: Annotated[list[Path], Argument(parser=Path, help="or folders, or - for standard input")],
    dry_run: Annotated[bool, Option(help="show what is recognised; needs no services")] = False,
    sync: Annotated[bool, Option(help="make the memory match one folder")] = False,
    maps: Maps = None,
    outcome: Annotated[Outcome | None, Option(help="of the rows that have none")] = None,
    keep_ids: Annotated[bool, Option(help="take numeric ids as ids, not as row numbers")] = False,
    tenant: Tenant = DEFAULT_TENANT,
    timeout: Timeout = TIMEOUT,
) -> CommandResult:
    """Remember solutions, agents' runs, chats and documents."""
    from hippostream.importer.publishing import Import
    from hippostream.importer.reading import SourceReader
    from hippostream.privacy.redaction import Redactor

    redactor, failure_pattern = Redactor(context.settings), context.settings.failure_pattern
    reader = SourceReader(
        tenant,
        redactor,
        mapping_of(maps),
        outcome,
        keep_ids,
        failure_pattern,
        scope_of_folder=scope_of,
    )

    async def run(report: Callable[["ImportSummary"], None]) -> "ImportSummary":
        if sync:
            from hippostream.importer.sync import Sync

            return await Sync(reader, context.client, report, dry_run=dry_run).run(files)
        remember = None if dry_run else partial(context.client.remember, timeout=None)
        return await Import(reader, remember, report).run(
            files, None if dry_run else context.client
        )

    if dry_run:
        summary = await run(lambda _: None)
    else:
        async with waiting_for("receipt", timeout) as progressed:
            with progress_bar("Importing") as show:

                def report(summary: "ImportSummary") -> None:
                    if summary.settled > summary.rejected or summary.settled == summary.read:
                        progressed()
                    show(summary.settled, summary.read)

                summary = await run(report)
    summary.warnings[:0] = (warning for file in summary.files for warning in _warnings_of(file))
    if unknown := summary.outcomes["unknown"]:
        summary.warnings.insert(0, _UNKNOWN.format(count=unknown))

    _warn_of_some(summary.warnings, len(summary.warnings), "warnings")
    rejections = [f"{each.file}:{each.line}: {each.message}" for each in summary.rejections]
    _warn_of_some(rejections, summary.rejected, "rejections")
    text = "\n".join(_lines(summary, dry_run=dry_run))
    return CommandResult(summary, text, failed=bool(summary.rejected or not summary.read))


def _lines(summary: "ImportSummary", *, dry_run: bool) -> list[str]:
    files = [file for file in summary.files if file.shapes]
    lines = [line for file in files[:_LINES_PRINTED] for line in _of_file(file)]
    if len(files) > _LINES_PRINTED:
        lines.append(f"{len(files) - _LINES_PRINTED:,} more files; --json lists them.")
    for label, counts in (("Outcomes", summary.outcomes), ("Masked", summary.masked)):
        lines += [f"{label}: {_counted(counts)}"] if counts else []
    if dry_run:
        total = f"{summary.read:,} read, {summary.rejected:,} rejected; nothing was published"
        return [*lines, total]
    return [*lines, ", ".join(f"{count:,} {name}" for name, count in summary.counts.items())]


def _of_file(file: "FileSummary") -> list[str]:
    unused = f"; not used: {', '.join(file.unused_fields)}" if file.unused_fields else ""
    heading = f"{file.file}: {file.container}; {_counted(file.shapes)}{unused}{_of_calls(file)}"
    return [heading, *(line for sample in file.samples for line in _of_sample(sample))]


def _of_calls(file: "FileSummary") -> str:
    if not (found := file.calls):
        return ""
    open_ended = f", with no result {found.without_result:,}" if found.without_result else ""
    return (
        f"; calls {found.calls:,}, failed {found.failed:,}, repaired {found.repaired:,}{open_ended}"
    )


def _warnings_of(file: "FileSummary") -> Iterator[str]:
    if file.calls:
        yield from (f"{file.file}: {warning}" for warning in file.calls.warnings)
    for flag, rows in file.misses.items():
        yield f"{file.file}: {flag} finds nothing in {rows:,} of {file.shapes.total():,} rows"


def _of_sample(sample: dict[str, Any]) -> list[str]:
    pieces = sample.get("steps") or sample["passages"]
    about = sample.get("problem") or sample["title"] or ""
    lines = [f"  line {sample['line']}, {sample.get('outcome', sample['kind'])}: {excerpt(about)}"]
    lines += [f"  {n:4}. {excerpt(piece)}" for n, piece in enumerate(pieces[:_PIECES_PRINTED], 1)]
    if len(pieces) > _PIECES_PRINTED:
        lines.append(f"        and {len(pieces) - _PIECES_PRINTED:,} more")
    return lines


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common())


def _warn_of_some(lines: list[str], total: int, what: str) -> None:
    warn(*lines[:_LINES_PRINTED])
    if total > _LINES_PRINTED:
        warn(f"{total - _LINES_PRINTED:,} more {what}; --json lists the first thousand.")
