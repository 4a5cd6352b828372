"""The `import` command."""

import sys
from argparse import Namespace
from pathlib import Path

from hippostream.cli.output import print_json, printable, progress_bar
from hippostream.cli.patience import patience
from hippostream.client import Client
from hippostream.importer.lines import check_readable, read_lines
from hippostream.importer.run import Import, Summary
from hippostream.settings import Settings

_LINES_PRINTED = 20


async def import_files(arguments: Namespace, settings: Settings) -> int:
    paths: list[Path] = arguments.files
    for path in paths:
        check_readable(path)
    total = _count_rows(paths)
    with progress_bar("Importing") as show:
        async with (
            Client(settings) as client,
            patience(arguments.timeout, "receipt", "stream-worker") as progressed,
        ):

            def report(summary: Summary) -> None:
                if summary.settled > summary.rejected:
                    progressed()
                show(summary.settled, total)

            job = Import(client, arguments.tenant, keep_ids=arguments.keep_ids, progress=report)
            summary = await job.run(paths)

    _print_some(summary.warnings, len(summary.warnings), "warnings")
    rejections = [f"{each.file}:{each.line}: {each.message}" for each in summary.rejections]
    _print_some(rejections, summary.rejected, "rejections")
    if arguments.json:
        print_json(summary.model_dump())
    else:
        counts = summary.model_dump(exclude={"rejections", "warnings"})
        print(", ".join(f"{count:,} {name}" for name, count in counts.items()))
    return 1 if summary.rejected else 0


def _count_rows(paths: list[Path]) -> int | None:
    if not all(path.is_file() for path in paths):
        return None
    return sum(1 for path in paths for _ in read_lines(path))


def _print_some(lines: list[str], total: int, what: str) -> None:
    for line in lines[:_LINES_PRINTED]:
        print(printable(line), file=sys.stderr)
    if total > _LINES_PRINTED:
        more = total - _LINES_PRINTED
        print(f"{more:,} more {what}; --json lists the first thousand.", file=sys.stderr)
