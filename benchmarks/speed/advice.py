"""Advice at a failure, against mem0's search on the same runs, and among 100 times as many.

The larger memory holds 100 copies of each run's precedent, which is all that advice reads. A
copy's task is a new one, whose vector has another real one added at half its length.
"""

from pathlib import Path

import numpy as np

from benchmarks.advice.cases import FIRST_CASE, SQL, Message, failure_ends, runs_in
from benchmarks.speed.bench import Bench, Figure, in_turns, p95
from benchmarks.speed.peers import ask_peer, pgvector
from hippostream import Trajectory
from hippostream.database.connections import RedisCall
from hippostream.memory import Recall
from hippostream.memory.model.head import Head, Version
from hippostream.memory.model.precedent import Terms
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.model.vectors import packed, unit
from hippostream.memory.write.precedents import PrecedentWriter
from hippostream.models.embedder import Embeddings, Vector

COPIES = {"small": 1, "large": 100}


async def measure(bench: Bench) -> list[Figure]:
    runs, cases = _runs_and_cases(bench.data)

    async def fill_both(view: Recall) -> None:
        for tenant in COPIES:
            await fill(view, tenant, runs)

    async with bench.kept_memory("advice", fill_both) as (client, _):
        advised = dict.fromkeys(COPIES, 0)

        def advice(tenant: str):
            async def advise(messages: list[Message]) -> None:
                advised[tenant] += bool((await client.advise(messages, tenant=tenant)).advice)

            return advise

        times = await in_turns(cases, small=advice("small"), large=advice("large"))
        assert min(advised.values()) > len(cases) / 2, advised
    small, large = p95(times["small"]), p95(times["large"])
    theirs = p95(await _mem0s_times(bench, runs, cases))
    many = f"{len(runs) * COPIES['large']:,} runs"
    return [
        Figure.of("mem0's search over advice at a failure, p95", theirs, small, "ms", at_least=3),
        Figure.of(f"advice among {many} over {len(runs):,}, p95", large, small, "ms", at_most=2),
    ]


def _runs_and_cases(data: Path) -> tuple[list[StoredTrajectory], list[list[Message]]]:
    """A case is a run that is not in the memory, up to its first error."""
    sql = [run for name in SQL for run in runs_in(data, name)]
    remembered = [run for run in sql if run["task"] < FIRST_CASE]
    remembered += runs_in(data, "bash-gpt4") + runs_in(data, "retail")
    others = (run["messages"] for run in sql if run["task"] >= FIRST_CASE)
    return (
        [StoredTrajectory.of(Trajectory(id=r["id"], messages=r["messages"])) for r in remembered],
        [messages[:end] for messages in others if (end := next(failure_ends(messages), None))],
    )


async def fill(view: Recall, tenant: str, runs: list[StoredTrajectory]) -> None:
    """Through the workers' own script."""
    live = Version(1, "content", "null", 1)
    heads = [((tenant, r.id), Head(undated=live, changes=1, records={"content": r})) for r in runs]
    calls = await PrecedentWriter(view.store).calls(heads, Embeddings(view.embedder))
    await view.store.database.run(calls)
    vectors = np.array([np.frombuffer(call.arguments[-1], "<f4") for call in calls])
    for copy in range(1, COPIES[tenant]):
        moved = vectors + 0.5 * np.random.default_rng(copy).permutation(vectors)
        copies = (_copied(*each, copy) for each in zip(calls, runs, moved, strict=True))
        await view.store.database.run(list(copies))


def _copied(call: RedisCall, run: StoredTrajectory, vector: Vector, copy: int) -> RedisCall:
    source_id, revision, record, filing, _ = call.arguments
    old, new = Terms.task(run.task), Terms.task(f"{run.task} {copy}")
    record, filing = record.replace(old, new), filing.decode().replace(old, new)
    arguments = f"{source_id}-{copy}", revision, record, filing, packed(unit(vector))
    return call._replace(arguments=arguments)


async def _mem0s_times(
    bench: Bench, runs: list[StoredTrajectory], cases: list[list[Message]]
) -> list[float]:
    """It holds each distinct step of the runs, and is asked with the task and the error."""
    steps = list(dict.fromkeys(step for run in runs for step in run.steps))
    vectors = list((await bench.vectors_of(steps, "steps-of-runs")).values())
    steps = [step.replace("\0", " ") for step in steps]  # which Postgres refuses
    queries = [f"{messages[0]['content']}\n{messages[-1]['content']}" for messages in cases]
    async with pgvector(bench) as url:
        inputs = {"steps": steps, "vectors": vectors, "queries": queries}
        return await ask_peer(bench, "mem0_search", url=url, **inputs)
