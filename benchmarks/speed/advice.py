"""Advice at a failure, against mem0's search on the same runs, and among 100 times as many.

The larger memory holds 100 copies of each run's evidence, which is all that advice reads.
"""

from pathlib import Path

from benchmarks.advice.cases import FIRST_CASE, SQL, Message, failure_ends, runs_in
from benchmarks.speed.bench import Bench, Figure, in_turns, p95
from benchmarks.speed.peers import ask_peer, pgvector
from hippostream import Trajectory
from hippostream.database.connections import RedisCall
from hippostream.memory import Recall
from hippostream.memory.model.evidence import dumped, parse_facts
from hippostream.memory.model.head import Head, Version
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.write.evidence import evidence_call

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
    heads = {run.id: Head(undated=live, changes=1, records={"content": run}) for run in runs}
    calls = [evidence_call(view.store.keys, (tenant, id_), head) for id_, head in heads.items()]
    for copy in range(COPIES[tenant]):
        await view.store.database.run([_copied(call, copy) for call in calls])


def _copied(call: RedisCall, copy: int) -> RedisCall:
    """Each copy is another person's, or the runs that are most like a task would not agree."""
    source_id, revision, written, *rest = call.arguments
    facts, copy_id = parse_facts(str(written)), f"{copy}-{source_id!s}"
    facts = facts._replace(person=facts.person._replace(data_subject=copy_id))
    return call._replace(arguments=(copy_id, revision, dumped(facts), *rest))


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
