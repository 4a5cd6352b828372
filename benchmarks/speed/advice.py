"""Advice at a failure and before a call, against mem0's search, and among a million runs.

Runs that are not in the memory ask at each of their steps, under a run id, as a hook does.
The memories hold copies of the other runs' evidence, which is all that advice reads. The latest
thousand are the same in both, and the larger one takes 8 GB.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, cycle, islice
from time import perf_counter
from uuid import uuid4

from benchmarks.advice.cases import Message, Run, runs_in
from benchmarks.speed.bench import Bench, Figure, p95
from benchmarks.speed.peers import ask_peer, pgvector
from hippostream import Client, Trajectory
from hippostream.database.connections import RedisCall
from hippostream.memory import Recall
from hippostream.memory.model.evidence import dumped, parse_facts
from hippostream.memory.model.head import Head, Version
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.write.evidence import evidence_call

SIZES = {"small": 1_000, "large": 1_000_000}
BATCH = 200
ASKING = 40  # runs of each set
EVERY_NTH_FOR_MEM0 = 10  # of the runs
MOST_QUERIES_FOR_MEM0 = 150
TRIGGERS = {"failure": "at a failure", "before_call": "before a call"}


@dataclass
class Moments:
    """Those of one trigger in one set of runs."""

    queries: list[str] = field(default_factory=list)
    """The call at hand and any result, as mem0 is asked."""
    times: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """Milliseconds, in each memory."""


async def measure(bench: Bench) -> list[Figure]:
    sets = {name: runs_in(bench.data, name) for name in ("gemini", "retail")}
    asking = {name: runs[:: len(runs) // ASKING][:ASKING] for name, runs in sets.items()}
    remembered = [stored(run) for name in sets for run in sets[name] if run not in asking[name]]

    async def fill_both(view: Recall) -> None:
        for tenant, size in SIZES.items():
            await fill(view, tenant, remembered, size)

    async with bench.kept_memory("advice", fill_both) as (client, _):
        asked = {
            f"advice {TRIGGERS[trigger]} of the {name} runs": moments
            for name, runs in asking.items()
            for trigger, moments in (await moments_of(client, runs)).items()
        }
    queries = [e.queries[:: 1 + len(e.queries) // MOST_QUERIES_FOR_MEM0] for e in asked.values()]
    theirs = iter(await _mem0s_times(bench, remembered[::EVERY_NTH_FOR_MEM0], [*chain(*queries)]))
    figures: list[Figure] = []
    for (name, moments), its_queries in zip(asked.items(), queries, strict=True):
        small, large = (p95(moments.times[tenant]) for tenant in SIZES)
        mem0 = p95([*islice(theirs, len(its_queries))])
        what = f"{name}, p95 of {len(moments.queries):,}"
        figures += [
            Figure.of(f"mem0's search over {what}", mem0, small, "ms", at_least=20),
            Figure.of(f"{what}, among 1,000,000 over 1,000", large, small, "ms", at_most=1.2),
        ]
    return figures


def stored(run: Run) -> StoredTrajectory:
    fields = {"id": run["id"], "messages": run["messages"], "scope": run.get("fleet", "")}
    return StoredTrajectory.of(Trajectory(**fields))


async def moments_of(client: Client, runs: list[Run]) -> dict[str, Moments]:
    """The memories take turns at being first, so that neither gains by the other's work."""
    found, advised, tenants = {trigger: Moments() for trigger in TRIGGERS}, set[str](), [*SIZES]
    for run in runs:
        messages, options = run["messages"], {"run_id": uuid4().hex, "scope": run.get("fleet", "")}
        tenants.reverse()
        for end in range(1, len(messages) + 1):
            for tenant in tenants:
                started = perf_counter()
                advice = await client.advise(messages[:end], tenant=tenant, **options)
                if moments := found.get(advice.trigger):
                    moments.times[tenant].append(1000 * (perf_counter() - started))
                advised |= {tenant} if advice.advice else set()
                await asyncio.sleep(0.001)  # for what it has left to do
            if moments:
                moments.queries.append(
                    _words_of(messages[end - 1 - (advice.trigger == "failure") : end])
                )
    assert advised == set(SIZES), "No advice was given, so the times would be too good."
    return found


async def fill(view: Recall, tenant: str, sources: list[StoredTrajectory], size: int) -> None:
    """Through the workers' own script."""

    def calls(time: int) -> Iterator[RedisCall]:
        live = Version(time, "content", "null", time)
        for source in sources:
            head = Head(undated=live, changes=1, records={"content": source})
            yield evidence_call(view.store.keys, (tenant, source.id), head)

    latest, older = cycle(calls(2)), cycle(calls(1))
    for start in range(0, size, BATCH):
        batch = enumerate(islice(latest if start < SIZES["small"] else older, BATCH), start)
        await view.store.database.run([_copied(call, number) for number, call in batch])
        # Advice is given only if the runs that it cites are still there.
        heads = await view.store.heads.read([(tenant, str(start + n)) for n in range(BATCH)])
        live = Head(undated=Version(1, "content", "null", 1), changes=1)
        await view.store.heads.swap([(each, live) for each in heads], when_full=False)


def _copied(call: RedisCall, copy: int) -> RedisCall:
    """Each copy is another person's, or the runs that are most like a task would not agree."""
    _, revision, written, *rest = call.arguments
    facts = parse_facts(str(written))
    facts = facts._replace(person=facts.person._replace(data_subject=str(copy)))
    return call._replace(arguments=(str(copy), revision, dumped(facts), *rest))


async def _mem0s_times(
    bench: Bench, sources: list[StoredTrajectory], queries: list[str]
) -> list[float]:
    """It holds each distinct step of the runs."""
    steps = list(dict.fromkeys(step for source in sources for step in source.steps))
    vectors = list((await bench.vectors_of(steps, "steps-of-runs")).values())
    async with pgvector(bench) as url:
        steps = [step.replace("\0", " ") for step in steps]  # which Postgres refuses
        inputs = {"steps": steps, "vectors": vectors, "queries": queries}
        return await ask_peer(bench, "mem0_search", url=url, **inputs)


def _words_of(messages: list[Message]) -> str:
    calls = [call["function"] for each in messages for call in each.get("tool_calls") or ()]
    texts = [f"{call['name']} {call['arguments']}" for call in calls]
    return "\n".join([*texts, *(each.get("content") or "" for each in messages)]).replace("\0", " ")
