"""The `eval` command."""

import logging
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from hippostream.cli.app import CommandContext, command
from hippostream.cli.flags import TIMEOUT, Tenant, Timeout, require_one
from hippostream.cli.output import CommandResult, progress_bar
from hippostream.cli.waiting import require_answers, waiting_for
from hippostream.errors import HippostreamError
from hippostream.evaluation.arms import ARMS, ARMS_FOR_FACTS, ARMS_FOR_STEPS, ARMS_FOR_WORLDS
from hippostream.schemas import DEFAULT_TENANT

if TYPE_CHECKING:
    from hippostream.evaluation.cases import Case
    from hippostream.evaluation.results import Conditions
    from hippostream.evaluation.retrieval import RetrievalReport
    from hippostream.evaluation.run import Evaluation

log = logging.getLogger(__name__)

_ARMS_HELP = f"some of {','.join(ARMS)}; with --worlds, of {','.join(ARMS_FOR_WORLDS)}"
_TASKS, _FEWEST_TASKS = 30, 3


@command("eval")
async def evaluate(
    context: CommandContext,
    file: Annotated[Path | None, Argument(parser=Path, help="problems with their answers")] = None,
    runs: Annotated[Path | None, Option(parser=Path, help="or replay these runs: no LLM")] = None,
    worlds: Annotated[bool, Option(help="or let your LLM learn in made-up worlds")] = False,
    seed: Annotated[int, Option(help="of the tasks in those worlds")] = 0,
    scripted: Annotated[int, Option(min=0, help="runs that their memories start with")] = 0,
    arms: Annotated[str | None, Option(help=_ARMS_HELP)] = None,
    limit: Annotated[int | None, Option(min=1, help="only the first so many problems")] = None,
    out: Annotated[Path | None, Option(parser=Path, help="results, and where to resume")] = None,
    run_code: Annotated[bool, Option(help="run the LLM's code against tests, unsandboxed")] = False,
    retrieval_only: Annotated[bool, Option(help="only find supporting documents: no LLM")] = False,
    tenant: Tenant = DEFAULT_TENANT,
    timeout: Timeout = TIMEOUT,
) -> CommandResult:
    """Measure the gain on your own problems, on your agents' runs, or with your model."""
    from hippostream.evaluation.cases import read_cases
    from hippostream.evaluation.display import plot, tables
    from hippostream.evaluation.report import summarise
    from hippostream.evaluation.results import Conditions, ResultLog
    from hippostream.evaluation.run import Evaluation

    require_one("a file of problems, --runs or --worlds", file, runs, worlds)
    if runs:
        return await _replay(context, runs, limit)
    known = ARMS_FOR_WORLDS if worlds else list(ARMS)
    chosen = [] if arms is None else list(dict.fromkeys(map(str.strip, arms.split(","))))
    if not set(chosen) <= set(known):
        raise BadParameter(f"must be some of {','.join(known)}", param_hint="--arms")
    if not file:
        chosen = sorted(chosen or known, key=known.index)
        folder = out or Path("worlds.eval")
        return await _play(context, chosen, limit or _TASKS, seed, scripted, folder)
    cases = read_cases(file)[:limit]
    if any(case.tests for case in cases) and not run_code:
        raise HippostreamError(
            f"{file} has tests, and checking them runs the LLM's code as you, "
            "with no sandbox. Pass --run-code to allow that."
        )
    with_support = [case for case in cases if case.supporting]
    if retrieval_only and not with_support:
        raise HippostreamError(f"No row of {file} lists its `supporting` documents.")
    usual = ARMS_FOR_FACTS if with_support else ARMS_FOR_STEPS
    chosen = [] if retrieval_only else chosen or usual
    folder = out or Path(f"{file.stem}.eval")
    stats = await context.client.stats(tenant=tenant)
    conditions = Conditions(
        namespace=context.settings.namespace,
        tenant=tenant,
        steps_in_memory=stats.steps,
        passages_in_memory=stats.passages,
        max_tokens=context.max_tokens,
    )
    evaluation = Evaluation(context.client, conditions, ResultLog(folder, conditions))
    warnings = await _check_memory(context, conditions, cases)
    retrieval, missing = await _retrieve(context, conditions, with_support)
    if chosen:
        await require_answers(context.settings)
        await _ask(evaluation, chosen, cases, timeout)

    results = {arm: [evaluation.log.results[arm, case.id] for case in cases] for arm in chosen}
    report = summarise(cases, results, retrieval, warnings + missing)
    (folder / "report.json").write_text(report.model_dump_json(indent=2), "utf-8")
    if chosen:
        plot(report, folder / "report.png")
    intervals = "; 95% intervals, paired by problem" if chosen else ""
    text = f"{tables(report)}\n\n{report.problems} problems{intervals}. Files: {folder}"
    return CommandResult(report, text + "".join(f"\nWarning: {each}" for each in report.warnings))


async def _replay(context: CommandContext, runs: Path, limit: int | None) -> CommandResult:
    from hippostream.cli.local_logs import scope_of
    from hippostream.evaluation.replay import replay_runs

    with progress_bar("Replaying") as show:
        report = await replay_runs(runs, context.settings, scope_of, limit, show)
    return CommandResult(
        report, report.text, failed=bool(report.skipped), notes=report.skipped[:20]
    )


async def _play(
    context: CommandContext, arms: list[str], tasks: int, seed: int, scripted: int, folder: Path
) -> CommandResult:
    from hippostream.client import Client
    from hippostream.evaluation.closed_loop import fleets, report
    from hippostream.evaluation.results import ResultFile
    from hippostream.stack.local import local_stack, on_free_ports

    if tasks < _FEWEST_TASKS:
        raise BadParameter(f"an interval needs {_FEWEST_TASKS} tasks", param_hint="--limit")
    model = await fleets.model_of(context.settings)
    conditions = fleets.LoopConditions(model=model, seed=seed, scripted=scripted)
    results = ResultFile(folder, conditions, fleets.TaskResult)
    done, total = count(1), tasks * len(arms) * len(fleets.WORLDS)
    with TemporaryDirectory(prefix="hippostream-eval-") as home:
        settings = on_free_ports(fleets.for_the_loop(context.settings), Path(home))
        stack = local_stack(settings, commands=("stream-worker", "gateway"))
        async with stack as running, Client(settings) as client:
            with progress_bar("Playing") as show:
                await running.while_healthy(
                    fleets.play_worlds(
                        client, results, conditions, arms, tasks, lambda: show(next(done), total)
                    )
                )
    plays = report.plays_in(results.lines, arms, tasks)
    summary = report.summarise(plays, conditions, tasks)
    (folder / "report.json").write_text(summary.model_dump_json(indent=2), "utf-8")
    report.plot(plays, conditions, folder / "report.png")
    method = f"Means of {tasks} tasks in each made-up world; 95% intervals, paired by task."
    return CommandResult(summary, f"{summary.text}\n\n{method} Files: {folder}")


async def _check_memory(
    context: CommandContext, conditions: "Conditions", cases: list["Case"]
) -> list[str]:
    tenant = conditions.tenant
    if not conditions.steps_in_memory:
        if conditions.passages_in_memory:
            return []
        warning = f"The tenant {tenant!r} has an empty memory."
    elif known := sum([await _is_known(context, tenant, case) for case in cases]):
        warning = f"{known} of the {len(cases)} problems are in the memory, which flatters it."
    else:
        return []
    log.warning(warning)
    return [warning]


async def _is_known(context: CommandContext, tenant: str, case: "Case") -> bool:
    return any(
        [await context.client.knows(t, tenant=tenant) for t in {case.problem, case.question}]
    )


async def _retrieve(
    context: CommandContext, conditions: "Conditions", cases: list["Case"]
) -> tuple[dict[str, "RetrievalReport"], list[str]]:
    from hippostream.evaluation.retrieval import measure_retrieval

    if not cases:
        return {}, []
    if not conditions.passages_in_memory:
        raise HippostreamError(
            f"The tenant {conditions.tenant!r} has no documents. Import them, or correct --tenant."
        )
    done, memory = count(1), await context.client.memory()
    with progress_bar("Retrieving") as show:
        return await memory.recall(
            measure_retrieval, conditions.tenant, cases, lambda: show(next(done), len(cases))
        ) or ({}, [])


async def _ask(run: "Evaluation", arms: list[str], cases: list["Case"], timeout: float) -> None:
    work, total = run.remaining(arms, cases), len(arms) * len(cases)
    done = count(total - len(work))
    async with waiting_for("answer", timeout) as progressed:
        with progress_bar("Asking") as show:

            def progress() -> None:
                progressed()
                show(next(done), total)

            show(next(done), total)
            await run.run(work, progress)
