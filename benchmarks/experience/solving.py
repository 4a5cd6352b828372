"""Solves problems in several arms, in this process, on a memory that is kept for the next run."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from benchmarks.experience.recorded_llm import RecordedLLM
from hippostream import Answer, Settings
from hippostream.database import Database
from hippostream.evaluation.cases import Case
from hippostream.evaluation.report import summarise
from hippostream.evaluation.results import CaseResult
from hippostream.intervals import Estimate
from hippostream.memory import Memory
from hippostream.models import open_llm
from hippostream.schemas.fields import digest

Arm = Callable[[Case], Awaitable[Answer]]

IN_FLIGHT = 8


@asynccontextmanager
async def kept_memory() -> AsyncIterator[Memory]:
    settings = Settings()
    namespace = f"solving-{digest(settings.embedder)[:8]}"
    database = await Database.connect(settings.redis)
    try:
        yield await Memory(database, settings.model_copy(update={"namespace": namespace})).opened()
    finally:
        await database.close()


async def recorded_llm(replies: Path) -> aclosing[RecordedLLM]:
    return aclosing(RecordedLLM(await open_llm(Settings()), replies))


async def compare(
    arms: Mapping[str, Arm], cases: Sequence[Case], transcripts: Path
) -> dict[str, list[CaseResult]]:
    """A case goes through all arms in turn, so that a run which is cut short leaves pairs."""
    results: dict[tuple[str, str], CaseResult] = {}
    waiting = iter(cases)
    transcripts.write_text("")

    async def solve_in_turn() -> None:
        for case in waiting:
            for name, arm in arms.items():
                answer = await arm(case)
                correct = await case.is_solved_by(answer)
                result = CaseResult(
                    arm=name, case=case.id, correct=correct, seconds=0, answer=answer
                )
                results[name, case.id] = result
                with transcripts.open("a") as file:
                    print(result.model_dump_json(), file=file)

    await asyncio.gather(*(solve_in_turn() for _ in range(IN_FLIGHT)))
    by_arm = {name: [results[name, case.id] for case in cases] for name in arms}
    for name, report in summarise(cases, by_arm, {}, []).arms.items():
        print(f"{name}: {percent(report.accuracy)}% of {len(cases)} right")
        if report.f1 is not None:
            print(f"  exact match {report.exact_match:.1%}, F1 {report.f1:.1%}")
        print(
            f"  {report.prompt_tokens:.0f} prompt tokens, {report.completion_tokens:.0f} "
            f"completion tokens, {report.llm_calls:.2f} calls"
        )
        for other, gain in report.gain_over.items():
            print(f"  gain over {other}: {percent(gain)}")
    return by_arm


def percent(estimate: Estimate) -> str:
    return f"{100 * estimate.value:.1f} ({100 * estimate.low:.0f} to {100 * estimate.high:.0f})"
