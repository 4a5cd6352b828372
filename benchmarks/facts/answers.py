"""Answers multi-hop questions with dense recall, with the graph, and with recall between thoughts.

python -m benchmarks.facts.answers SPLITS_FOLDER OUT_FOLDER

It needs Redis and an LLM. Run again, it goes on from where it stopped.
"""

import argparse
import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import sub
from pathlib import Path
from typing import Any, cast

from benchmarks.experience.solving import compare, kept_memory, percent, recorded_llm
from benchmarks.splits import read_rows
from hippostream import Answer, Document, Problem, Settings
from hippostream.evaluation.cases import Case, read_cases
from hippostream.intervals import mean_of
from hippostream.memory import Memory, Recall
from hippostream.memory.model.changes import arrival_of
from hippostream.memory.recall.passages import FoundPassage
from hippostream.memory.store.store import Store
from hippostream.reasoning.checking.answers import word_overlap
from hippostream.reasoning.solver import Solver

TENANT = "short"
MAX_TOKENS = 160
_BATCH = 100


@dataclass
class WithoutGraph:
    """A memory that gives the passages nearest by their vectors, and keeps none of them back."""

    memory: Memory

    async def recall(
        self, _graph: Callable[..., Any], tenant: str, text: str, limit: int, _only: object
    ) -> list[FoundPassage]:
        found = await self.memory.recall(Recall.dense, tenant, text, limit) or []
        return [replace(each, relevance=1) for each in found]


async def fill(memory: Memory, path: Path) -> None:
    documents = [Document(tenant=TENANT, **row) for row in read_rows(path)]
    stats = await memory.read(Store.stats, TENANT)
    for start in range(stats.documents if stats else 0, len(documents), _BATCH):
        await memory.apply([arrival_of(each, 1) for each in documents[start : start + _BATCH]], {})


async def solve(solver: Solver, case: Case, *, interleave: bool = False) -> Answer:
    problem = Problem(
        problem=case.problem,
        tenant=TENANT,
        memory="facts",
        interleave=interleave,
        max_tokens=MAX_TOKENS,
    )
    return (await solver.solve(problem, case.id)).answer


def explain(cases: list[Case], answers: dict[str, list[Answer]]) -> None:
    """What each arm had to go on, and what it gains in F1 over the one before."""
    before: list[float] = []
    for arm, its in answers.items():
        pairs = list(zip(cases, its, strict=True))
        whole = sum({*c.supporting} <= {item.source_id for item in a.recalled} for c, a in pairs)
        print(f"{arm}: all needed passages for {whole}")
        print(f"  a reply of one step for {sum(len(answer.steps) == 1 for answer in its)}")
        f1 = [max(word_overlap(a.answer, each)[1] for each in c.accepted) for c, a in pairs]
        if before:
            print(f"  gain in F1: {percent(mean_of([*map(sub, f1, before)]))}")
        before = f1


async def main(given: argparse.Namespace) -> None:
    given.out.mkdir(parents=True, exist_ok=True)
    cases = read_cases(given.splits / f"short.{given.part}.jsonl")[: given.questions]
    async with kept_memory() as memory, await recorded_llm(given.out / "replies.jsonl") as llm:
        await fill(memory, given.splits / "short.passages.jsonl")
        graph = Solver(memory, llm, Settings())
        dense = Solver(cast(Memory, WithoutGraph(memory)), llm, Settings())
        arms = {
            "dense": partial(solve, dense),
            "graph": partial(solve, graph),
            "interleaved": partial(solve, graph, interleave=True),
        }
        results = await compare(arms, cases, given.out / "answers.jsonl")
    explain(cases, {arm: [result.answer for result in its] for arm, its in results.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--part", choices=["tuning", "test"], default="test")
    parser.add_argument("--questions", type=int, help="only the first so many")
    asyncio.run(main(parser.parse_args()))
