"""Draws pieces of advice at random, each with the context that a stranger needs to grade it.

python -m benchmarks.advice.sample DATA OUT.md

Each run is advised at every moment from the earlier runs of its fleet, and is told nothing twice.
It needs no service.
"""

import argparse
import asyncio
import random
import textwrap
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.advice.cases import FLEETS, runs_in
from benchmarks.advice.memory import Memory, trajectory_of
from hippostream.actions.reading import read_run
from hippostream.advice.moment import Moment
from hippostream.runs.model import Run, Step
from hippostream.runs.values import as_text, bounded

SETS = (*FLEETS, "bash-gpt4", "retail")
_CALLS_AFTER, _MOST_FAILURES, _FURTHER_CALLS = 5, 3, 30
_MOMENTS = {
    "start": "when the user had made a request",
    "before_call": "before a call was run",
    "failure": "after a call had failed",
    "repetition": "after a call had given the same result again",
}
_PREFACE = """\
# Advice to grade

An agent's memory offered each piece of advice below, drawn from earlier runs with the same tools.
The runs are recordings: none of them saw its advice, so what follows shows what it did unaided.
Give each piece one of four grades. One with several lines gets the grade of its best line, unless
a line misleads.

- **saving**: it is true, and the recording shows a call or a mistake that it could have saved.
- **useful**: it is true and bears on this moment, so that an engineer who watched would want the
  agent to have it, though this run happened to manage without it.
- **needless**: it is harmless, but obvious, beside the point or too vague to act on.
- **misleading**: it is false, or it leads astray.
"""


class Piece(NamedTuple):
    fleet: str
    run_id: str
    run: Run
    moment: Moment
    advice: str

    def __str__(self) -> str:
        run, (trigger, position, _) = self.run, self.moment
        before = [step for step in run.steps[:position] if step.call]
        after = [step for step in run.steps[position:] if step.call]
        heard = [text for step in run.steps[: position + 1] for text in step.heard]
        pending = after[:1] if trigger == "before_call" else []
        failed_later = [step for step in after[_CALLS_AFTER:] if step.failed]
        parts = {
            "The task": [bounded(run.request, 700)],
            "The user's last words": [bounded(text, 400) for text in heard[-1:]],
            "The last call": [_told(step, 600) for step in before[-1:]],
            "The call that is about to be run": [_call(step, 600) for step in pending],
            f"THE ADVICE, {_MOMENTS[trigger]}": [self.advice],
            "What the run then did": [_told(step, 200) for step in after[:_CALLS_AFTER]],
            "Its next failures after that": [_told(s, 200) for s in failed_later[:_MOST_FAILURES]],
            "Its further calls": [
                _call(step, 90) for step in after[_CALLS_AFTER:][:_FURTHER_CALLS]
            ],
        }
        blocks = (
            f"{title}:\n\n" + textwrap.indent("\n".join(lines), "    ")
            for title, lines in parts.items()
            if lines
        )
        return "\n\n".join([f"{self.fleet}, run {self.run_id}, step {position}", *blocks])


async def pieces_in(data: Path, name: str) -> AsyncIterator[Piece]:
    memory = Memory()
    for row in runs_in(data, name):
        run = read_run(row["messages"])
        async for moment, _, advice in memory.advisor.follow(trajectory_of(row), run):
            if advice:
                yield Piece(row.get("fleet", name), row["id"], run, moment, advice)
        memory.add(row)


def _call(step: Step, longest: int) -> str:
    assert step.call
    return f"{step.call.tool} {bounded(' '.join(as_text(step.call.arguments).split()), longest)}"


def _told(step: Step, longest: int) -> str:
    result = " ".join(step.result.text.split()) if step.result else "no result"
    return f"{_call(step, longest)}\n  -> {bounded(result, longest, tail=longest // 2)}"


async def main(data: Path, out: Path, count: int, seed: int) -> None:
    pieces = [piece for name in SETS async for piece in pieces_in(data, name)]
    drawn = random.Random(seed).sample(pieces, min(count, len(pieces)))
    sections = (f"## {number}. {piece}\n" for number, piece in enumerate(drawn, 1))
    out.write_text("\n".join([_PREFACE, *sections]), encoding="utf-8")
    for label, some in (("given", pieces), ("drawn", drawn)):
        sorts = Counter(f"{p.fleet.partition('/')[0]} {p.moment.trigger}" for p in some)
        print(f"{len(some):,} {label}:", ", ".join(f"{s} {n}" for s, n in sorted(sorts.items())))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    asyncio.run(main(**vars(parser.parse_args())))
