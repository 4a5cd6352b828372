"""The `learn` command."""

import asyncio
import shutil
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hippostream.cli.app import Command, CommandContext, command
from hippostream.cli.flags import Maps, mapping_of
from hippostream.cli.local_logs import local_logs, scope_of
from hippostream.cli.output import CommandResult, progress_bar, warn
from hippostream.errors import HippostreamError
from hippostream.schemas import DEFAULT_TENANT

if TYPE_CHECKING:
    from hippostream.importer.learning import Learned

_PATHS_HELP = "logs or folders; by default those of Claude Code and Codex"
_WARNINGS_PRINTED = 5


class Learn(Command):
    reads_only = (
        "redact redact_pattern failure_pattern advice_min_runs advise_past_refusals".split()
    )


@command("learn", cls=Learn)
async def learn(
    context: CommandContext,
    paths: Annotated[list[Path] | None, Argument(parser=Path, help=_PATHS_HELP)] = None,
    write: Annotated[
        Path | None, Option(parser=Path, metavar="FILE", help="keep them in a block of this file")
    ] = None,
    scope: Annotated[str | None, Option(help="only this scope, such as a repository")] = None,
    maps: Maps = None,
) -> CommandResult:
    """Show what agents' logs teach. It needs no service, no model and no network."""
    from hippostream.lessons.listing import summary_of

    found, warnings = await _read(context, paths or await _offered_logs(), mapping_of(maps))
    if scope is not None:
        scopes = ", ".join(sorted({repr(each.scope) for each in found}))
        if not (found := [each for each in found if each.scope == scope]):
            raise HippostreamError(f"No run has the scope {scope!r}. They have {scopes}.")
    found = [each._replace(lessons=summary_of(each.lessons)) for each in found]
    notes = warnings[:_WARNINGS_PRINTED]
    if len(warnings) > len(notes):
        notes.append(f"{len(warnings) - len(notes):,} more warnings; --json lists them.")
    if write:
        notes.append(_write(write, found, is_chosen=bool(paths) or scope is not None))
    lessons = [le.model_dump() | {"tenant": each.tenant} for each in found for le in each.lessons]
    value = {"lessons": lessons, "runs": sum(each.runs for each in found), "warnings": warnings}
    return CommandResult(value, _text(found), notes=notes)


async def _offered_logs() -> list[Path]:
    if not (logs := local_logs()):
        raise HippostreamError("Found no logs of Claude Code or Codex. Name a file or a folder.")
    warn(*(f"{agent} has logs in {folder}" for agent, folder in logs.items()))
    if sys.stdin.isatty() and not await _is_confirmed("Read them? Nothing leaves this machine."):
        raise HippostreamError("Nothing was read. Name the files or folders to learn from.")
    return list(logs.values())


async def _is_confirmed(question: str) -> bool:
    """It waits on the event loop, which is where Ctrl-C arrives."""
    print(f"{question} [Y/n] ", end="", file=sys.stderr, flush=True)
    loop, has_answered = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, has_answered.set)
    try:
        await has_answered.wait()
    finally:
        loop.remove_reader(sys.stdin)
    answer = sys.stdin.readline()
    return bool(answer) and answer.strip().lower() in ("", "y", "yes")


async def _read(
    context: CommandContext, paths: Sequence[Path], mapping: dict[str, str]
) -> tuple[list["Learned"], list[str]]:
    from hippostream.importer.containers import find_files
    from hippostream.importer.learning import Learning
    from hippostream.importer.reading import SourceReader
    from hippostream.lessons.agreement import Policy
    from hippostream.privacy.redaction import Redactor

    settings, files = context.settings, []
    for path in paths:  # a session's file is named at random, so its time gives the order
        in_it = find_files([path])[0]
        files += sorted(in_it, key=lambda f: f.path.stat().st_mtime) if path.is_dir() else in_it
    pattern = settings.failure_pattern
    reader = SourceReader(
        DEFAULT_TENANT,
        Redactor(settings),
        mapping,
        failure_pattern=pattern,
        scope_of_folder=scope_of,
    )
    learning = Learning(reader)
    with progress_bar("Reading runs") as show:
        for count in learning.read(files):
            show(count, None)
            await asyncio.sleep(0)  # lets Ctrl-C through
    found = await learning.learned(Policy(settings.advice_min_runs, settings.advise_past_refusals))
    if not found:
        cause = f" The first fault: {learning.faults[0]}." if learning.faults else ""
        where = paths[0] if len(paths) == 1 else f"these {len(paths):,} paths"
        raise HippostreamError(f"Found no run with a tool call and its result in {where}.{cause}")
    return found, learning.warnings


def _write(path: Path, found: Sequence["Learned"], *, is_chosen: bool) -> str:
    """A repository's file gets only its own lessons. Other scopes must have been asked for."""
    from hippostream.cli.agents_file import write_lessons

    repository = scope_of(str(path.absolute().parent))
    own = [each for each in found if each.scope == repository]
    if not own and not is_chosen:
        raise HippostreamError(
            f"No run is from {repository or 'the folder'!r}, where {path} lies. "
            "Choose the lessons to write with --scope."
        )
    if len({each.tenant for each in own or found}) > 1:
        raise HippostreamError(f"These runs are of several tenants, which {path} must not mix.")
    lessons = [lesson for each in own or found for lesson in each.lessons]
    return write_lessons(path, sorted(lessons, key=lambda lesson: -lesson.saved))


def _text(found: Sequence["Learned"]) -> str:
    from hippostream.lessons.lesson import runs

    def named(each: "Learned") -> str:
        tenant = "" if each.tenant == DEFAULT_TENANT else f"{each.tenant}: "
        return f"{tenant}{each.scope or 'no scope'} ({runs(each.runs)})"

    width, blocks = shutil.get_terminal_size((100, 24)).columns, []
    wrapper = textwrap.TextWrapper(
        width, "", "    ", break_long_words=False, break_on_hyphens=False
    )
    for each in filter(lambda each: each.lessons, found):
        lines = [named(each)]
        for number, lesson in enumerate(each.lessons, 1):
            saved = f"{lesson.saved:,} call{'s' * (lesson.saved != 1)}"
            lines.append(wrapper.fill(f"{number:2}. {lesson.text}"))
            lines.append(f"    Would have saved about {saved}. Latest: {lesson.source_ids[0]}")
        blocks.append("\n".join(lines))
    if others := [named(each) for each in found if not each.lessons]:
        blocks.append(wrapper.fill(f"No lesson that would have saved calls: {', '.join(others)}."))
    return "\n\n".join(blocks)
