"""The `eval` command."""

import logging
from argparse import Namespace
from pathlib import Path

from hippostream.cli.output import print_json, progress_bar
from hippostream.cli.patience import patience
from hippostream.client import Client
from hippostream.errors import HippostreamError
from hippostream.evaluation.cases import Case, read_cases
from hippostream.evaluation.display import plot, table
from hippostream.evaluation.report import summarise
from hippostream.evaluation.results import Conditions, ResultLog
from hippostream.evaluation.run import Evaluation
from hippostream.settings import Settings

log = logging.getLogger(__name__)


async def evaluate(arguments: Namespace, settings: Settings) -> int:
    cases = read_cases(arguments.file)[: arguments.limit]
    if any(case.tests for case in cases) and not arguments.run_code:
        raise HippostreamError(
            f"{arguments.file} has tests, and checking them runs the LLM's code as you, "
            "with no sandbox. Pass --run-code to allow that."
        )
    folder = arguments.out or Path(f"{arguments.file.stem}.eval")
    async with Client(settings) as client:
        conditions = Conditions(
            namespace=settings.namespace,
            tenant=arguments.tenant,
            steps_in_memory=(await client.stats(tenant=arguments.tenant)).steps,
            max_tokens=settings.max_tokens if "max_tokens" in arguments else None,
        )
        evaluation = Evaluation(client, conditions, ResultLog(folder, conditions))
        warnings = await _check_memory(client, conditions, cases)
        await _run(evaluation, arguments, cases)

    done = evaluation.log.results
    results = {arm: [done[arm, case.id] for case in cases] for arm in arguments.arms}
    report = summarise(results, warnings)
    (folder / "report.json").write_text(report.model_dump_json(indent=2), "utf-8")
    plot(report, folder / "report.png")
    if arguments.json:
        print_json(report.model_dump())
    else:
        print(table(report))
        print(f"\n{report.problems} problems; 95% intervals, paired by problem. Files: {folder}")
        print(*(f"Warning: {warning}\n" for warning in report.warnings), sep="", end="")
    return 0


async def _check_memory(client: Client, conditions: Conditions, cases: list[Case]) -> list[str]:
    tenant = conditions.tenant
    if not conditions.steps_in_memory:
        warning = f"The tenant {tenant!r} has an empty memory."
    elif known := sum([await client.knows(case.question, tenant=tenant) for case in cases]):
        warning = f"{known} of the {len(cases)} problems are in the memory, which flatters it."
    else:
        return []
    log.warning(warning)
    return [warning]


async def _run(evaluation: Evaluation, arguments: Namespace, cases: list[Case]) -> None:
    work = evaluation.remaining(arguments.arms, cases)
    total = len(arguments.arms) * len(cases)
    with progress_bar() as bar:
        task = bar.add_task("Asking", total=total, completed=total - len(work))
        async with patience(arguments.timeout, "answer", "query-worker") as progressed:

            def progress() -> None:
                progressed()
                bar.advance(task)

            await evaluation.run(work, progress)
