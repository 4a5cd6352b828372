"""A recall that walks the graph, against one that only takes the nearest passages."""

import statistics
from functools import partial

from benchmarks.recall.sets import fill
from benchmarks.speed.bench import Bench, Figure, in_turns, p95
from benchmarks.splits import read_rows
from hippostream import Document


async def measure(bench: Bench) -> list[Figure]:
    folder = bench.data / "multihop" / "musique_train"
    questions = [row["question"] for row in read_rows(folder / "questions.jsonl")]
    async with bench.namespace() as client:
        await fill(client, "facts", [Document(**r) for r in read_rows(folder / "passages.jsonl")])
        memory = await client.memory()
        view = await memory.view((await memory.ensure_generations()).live)
        ways = {way.__name__: partial(way, "facts", limit=5) for way in (view.graph, view.dense)}
        times = await in_turns(questions, **ways)
    return [
        Figure.of(
            f"a graph recall over a dense one, {statistic.__name__}",
            statistic(times["graph"]),
            statistic(times["dense"]),
            "ms",
            at_most=3,
        )
        for statistic in (statistics.median, p95)
    ]
