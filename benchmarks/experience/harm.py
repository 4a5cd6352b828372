"""Compares `auto` with `off` on one of the sets that benchmarks.splits has made.

python -m benchmarks.experience.harm SPLITS_FOLDER SET --max-tokens 256 --replies replies.jsonl

It needs Redis alone. The memory is kept for the next run, under a namespace of its own.
"""

import argparse
import asyncio
from itertools import compress, islice
from pathlib import Path

from benchmarks.experience.solving import kept_memory, percent, recorded_llm
from benchmarks.splits import read_rows
from hippostream import Answer, Problem, Settings, Trajectory
from hippostream.evaluation.cases import Case, read_cases
from hippostream.intervals import paired_gain, share
from hippostream.memory import Memory
from hippostream.memory.model.changes import arrival_of
from hippostream.memory.store.store import Store
from hippostream.reasoning.context.experience import ExperienceChooser
from hippostream.reasoning.solver import Solver
from hippostream.schemas import Mode

IN_FLIGHT = 25


async def fill(memory: Memory, tenant: str, path: Path, *, with_steps: bool) -> None:
    """The gate reads only problems, and their solutions take most of the time to embed."""
    stats = await memory.read(Store.stats, tenant)
    rows = read_rows(path)
    if stats and stats.trajectories == len(rows):
        return
    changes = {"tenant": tenant} if with_steps else {"tenant": tenant, "steps": ["Solved."]}
    remaining = iter(rows)
    while batch := list(islice(remaining, 100)):
        solved = (
            {"problem": row["question"], "solution": row["answer"]} if "question" in row else row
            for row in batch
        )
        events = (Trajectory.model_validate({**row, **changes}) for row in solved)
        await memory.apply([arrival_of(event, 1) for event in events], {})


async def main(given: argparse.Namespace) -> None:
    async with kept_memory() as memory:
        await measure(memory, given)


async def measure(memory: Memory, given: argparse.Namespace) -> None:
    settings = Settings()
    cases = read_cases(given.splits / f"{given.set}.test.jsonl")

    tenant = given.set if given.arms else f"{given.set}-problems"

    def problem(case: Case, mode: Mode) -> Problem:
        fields = {"tenant": tenant, "memory": mode, "max_tokens": given.max_tokens}
        return Problem(problem=case.question, problem_type=case.problem_type, **fields)

    await fill(
        memory, tenant, given.splits / f"{given.set}.memory.jsonl", with_steps=bool(given.arms)
    )
    for mode in ("task", "auto"):
        choosers = (
            ExperienceChooser(memory, problem(case, mode), settings.min_similarity, [])
            for case in cases
        )
        shown = [bool(await chooser.example()) for chooser in choosers]
        print(f"{mode}: an example for {sum(shown)} of {len(cases)}", flush=True)
    if given.only_shown:
        cases = list(compress(cases, shown))
    cases = sorted(cases, key=lambda case: len(case.question))[: given.shortest]

    if given.arms and cases:
        choosers = (ExperienceChooser(memory, problem(case, "auto"), 0, []) for case in cases)
        defined = sum([bool(await chooser.definitions()) for chooser in choosers])
        print(f"auto: a step for an open term for {defined} of {len(cases)}", flush=True)
        async with await recorded_llm(given.replies) as llm:
            solver, right = Solver(memory, llm, settings), {}
            for arm in given.arms:
                answers = await solve_all(solver, [problem(case, arm) for case in cases])
                right[arm] = [await c.is_solved_by(a) for c, a in zip(cases, answers, strict=True)]
                print(f"{arm}: {percent(share(right[arm]))}% right; {costs(answers)}", flush=True)
        if right.keys() == {"off", "auto"}:
            print(f"gain: {percent(paired_gain(right['auto'], right['off']))}")


async def solve_all(solver: Solver, problems: list[Problem]) -> list[Answer]:
    """In order of length, so that the local model decodes each group as one batch."""
    answers: list[Answer] = []
    for start in range(0, len(problems), IN_FLIGHT):
        group = (solver.solve(problem, "p") for problem in problems[start : start + IN_FLIGHT])
        answers += [solved.answer for solved in await asyncio.gather(*group)]
    return answers


def costs(answers: list[Answer]) -> str:
    tokens = sum(answer.usage.completion_tokens for answer in answers) / len(answers)
    recalled = sum(bool(answer.recalled) for answer in answers)
    stopped = sum(answer.usage.llm_calls > 1 for answer in answers)
    return f"{recalled} were shown experience, {stopped} stopped; {tokens:.0f} completion tokens"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", type=Path)
    parser.add_argument("set")
    parser.add_argument("--arms", nargs="*", default=["off", "auto"], help="none: only the gate")
    parser.add_argument("--only-shown", action="store_true", help="those that get an example")
    parser.add_argument("--shortest", type=int, help="only so many, which cost the least")
    parser.add_argument("--max-tokens", type=int, default=256)
    parser.add_argument("--replies", type=Path, default=Path("replies.jsonl"))
    asyncio.run(main(parser.parse_args()))
