"""A fifth of the trajectories are wrong and labelled correct. What does feedback do about them?

python -m benchmarks.experience.wrong_examples multiarith/problems.jsonl VERDICTS_FILE

It needs the Redis of `hippostream up`. The model's verdict on each pair of a problem and an example
is kept in the file, so later passes and later runs ask it only about new pairs.
"""

import argparse
import asyncio
import secrets
from pathlib import Path

import orjson

from benchmarks.splits import Row, multiarith_solution, read_rows, shuffled
from hippostream import Problem, Settings, Trajectory
from hippostream.database import Database
from hippostream.memory import Memory
from hippostream.memory.model.changes import Verdict, arrival_of
from hippostream.memory.recall.steps.recall import StepRecall
from hippostream.models import open_llm
from hippostream.operations.browsing.inspection import retired_items
from hippostream.reasoning.arithmetic import evaluate
from hippostream.reasoning.checking.answers import is_correct
from hippostream.reasoning.solver import Solver

TENANT = "default"
REMEMBERED, HELD_OUT = 100, 200
PASSES = 5
AT_ONCE = 32
OTHER_OPERATION = {"+": "*", "-": "+", "*": "+", "/": "-"}


def spoiled(solved: Row) -> Row:
    """With another operation in the second equation, and the result that follows from it."""
    left, operation, right, *_ = solved["steps"][1].split()
    calculation = f"{left} {OTHER_OPERATION[operation]} {right}"
    result = str(evaluate(calculation))
    return {**solved, "steps": [solved["steps"][0], f"{calculation} = {result}"], "answer": result}


class Experiment:
    def __init__(self, memory: Memory, recall: StepRecall, solver: Solver, file: Path) -> None:
        self._memory, self._recall, self._solver, self._file = memory, recall, solver, file
        self._known = {tuple(r["pair"]): r["correct"] for r in read_rows(file)}

    async def judge(self, problem_id: str, row: Row) -> Verdict:
        text = row["input"].strip()
        [example] = await self._recall.examples(TENANT, text, 1)
        pair = text, example.id
        if pair not in self._known:
            problem = Problem(problem=text, memory="task", max_tokens=96)
            answer, _ = await self._solver.solve(problem, problem_id)
            self._known[pair] = is_correct(answer.answer, str(row["target"]))
            with self._file.open("ab") as file:
                file.write(orjson.dumps({"pair": pair, "correct": self._known[pair]}) + b"\n")
        return Verdict(
            tenant=TENANT,
            logged_at=0,
            problem_id=problem_id,
            time=0,
            correct=self._known[pair],
            items=[example.id],
        )

    async def one_pass(self, number: int, rows: list[Row]) -> float:
        """Returns the share of the answers that were right."""
        right = 0
        for start in range(0, len(rows), AT_ONCE):
            batch = enumerate(rows[start : start + AT_ONCE], start)
            verdicts = await asyncio.gather(*(self.judge(f"{number}-{n}", r) for n, r in batch))
            await self._memory.apply(verdicts, {})
            right += sum(verdict.correct for verdict in verdicts)
        return right / len(rows)

    async def wrong_share(self, rows: list[Row]) -> float:
        found = [await self._recall.examples(TENANT, row["input"], 1) for row in rows]
        return sum(example.source.id.startswith("wrong") for [example] in found) / len(rows)


async def main(problems: Path, verdicts: Path) -> None:
    numbered = [{**row, "number": number} for number, row in enumerate(read_rows(problems))]
    rows = shuffled(numbered, "input")
    remembered, held_out = rows[:REMEMBERED], rows[REMEMBERED : REMEMBERED + HELD_OUT]
    stream = rows[REMEMBERED + HELD_OUT :]
    trajectories = [
        Trajectory(id=f"good-{n}", **row) if n % 5 else Trajectory(id=f"wrong-{n}", **spoiled(row))
        for n, row in enumerate(filter(None, map(multiarith_solution, remembered)))
    ]

    settings = Settings(namespace=f"wrong-examples-{secrets.token_hex(4)}", min_similarity=0)
    database, llm = await Database.connect(settings.redis), await open_llm(settings)
    memory = await Memory(database, settings).opened()
    await memory.apply([arrival_of(each, 0) for each in trajectories], {})
    view = await memory.view((await memory.ensure_generations()).live)
    verdicts.touch()
    experiment = Experiment(memory, view, Solver(memory, llm, settings), verdicts)

    print(f"{len(trajectories)} trajectories, {len(stream)} problems a pass")
    for number in range(PASSES + 1):
        right = f"{await experiment.one_pass(number, stream):.1%}" if number else "-"
        retired = [each.item.source_id for each in await retired_items(view.store, TENANT)]
        good = sum(source_id.startswith("good") for source_id in retired)
        print(
            f"pass {number}: right {right}; wrong examples in the recalls of the stream "
            f"{await experiment.wrong_share(stream):.1%} and of held-out problems "
            f"{await experiment.wrong_share(held_out):.1%}; "
            f"retired {good} good and {len(retired) - good} wrong",
            flush=True,
        )
    await database.delete_matching(f"{settings.namespace}:*")
    await database.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", type=Path)
    parser.add_argument("verdicts", type=Path)
    arguments = parser.parse_args()
    asyncio.run(main(arguments.problems, arguments.verdicts))
