"""What a step, a run and a document cost: the figures from which a deployment is sized."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import psutil

from benchmarks.advice.cases import runs_in
from benchmarks.speed.bench import Bench, Figure, processes
from benchmarks.speed.ingest import WARMING_UP
from benchmarks.splits import read_rows
from hippostream import Client, Document, Trajectory
from hippostream.memory.model.generation import FORMAT, Generations
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.schemas import encode
from hippostream.settings import DEFAULT_EMBEDDER, STATIC_EMBEDDER
from tests.support.commands import Command

SOLUTIONS = 1000
RUNS = {"retail": 1, "gemini": 10, "sql-gpt4": 1}
"""Of each set, one run in so many is taken."""
DOCUMENT_BYTES = 980_000  # with its escapes, it just fits in an event


class Cost(NamedTuple):
    redis_bytes: float
    redis_ms: float
    worker_ms: float
    event_bytes: float = 0


Sets = dict[str, tuple[Sequence[Trajectory | Document], int]]
"""For each name, the events and how many of the named thing they hold."""


async def measure(bench: Bench) -> list[Figure]:
    agents: Sets = {}
    for name, one_in in RUNS.items():
        runs = [Trajectory(messages=r["messages"]) for r in runs_in(bench.data, name)[::one_in]]
        calls = sum(bool(turn.tool) for run in runs for turn in StoredTrajectory.of(run).turns)
        agents[f"a call of {name}, at {calls / len(runs):.1f} a run"] = runs, calls
    solved = bench.solved("gsm8k")[:SOLUTIONS]
    sets = agents | {
        "a step of gsm8k": (solved, sum(len(StoredTrajectory.of(each).steps) for each in solved)),
        "a document of 1 MB": ([_book(bench)], 1),
    }
    whole = await _costs(bench, agents, DEFAULT_EMBEDDER, format_=2)
    ours = await _costs(bench, sets, DEFAULT_EMBEDDER)
    static = await _costs(bench, sets, STATIC_EMBEDDER)
    ratio = "a worker's CPU for {}, in storage format 2 over now".format
    return [
        *(Figure.of(ratio(n), whole[n].worker_ms, ours[n].worker_ms, "ms", 3) for n in agents),
        *(_figure(name, ours[name], static[name]) for name in sets),
    ]


async def _costs(bench: Bench, sets: Sets, embedder: str, format_: int = FORMAT) -> dict[str, Cost]:
    """Format 2 embeds each step whole."""
    async with bench.namespace(embedder=embedder) as client:
        memory, costs = await client.memory(), {}
        first = (await memory.embedders.first_generation()).model_copy(update={"format": format_})
        await memory.generations.switch(None, Generations(live=first))
        async with processes(client.settings, "stream-worker") as [worker]:
            await client.remember(WARMING_UP)
            for tenant, (name, (events, count)) in enumerate(sets.items()):
                cost = await _cost(client, worker, f"tenant-{tenant}", events)
                costs[name] = Cost(*(total / count for total in cost))
    return costs


def _figure(name: str, cost: Cost, static: Cost) -> Figure:
    detail = (
        f"{static.worker_ms:,.1f} with the static embedder; {cost.event_bytes:,.0f} bytes as an "
        f"event; {cost.redis_bytes:,.0f} bytes and {cost.redis_ms:,.1f} ms in Redis"
    )
    return Figure(f"a worker's CPU for {name}, ms", cost.worker_ms, None, False, detail)


async def _cost(
    client: Client, worker: Command, tenant: str, events: Sequence[Trajectory | Document]
) -> Cost:
    events = [event.model_copy(update={"tenant": tenant}) for event in events]
    before = await _so_far(client, worker)
    await asyncio.gather(*map(client.remember, events))
    after = await _so_far(client, worker)
    spent = Cost(*(now - then for now, then in zip(after, before, strict=True)))
    return spent._replace(event_bytes=sum(len(encode(event)) for event in events))


async def _so_far(client: Client, worker: Command) -> Cost:
    [redis] = await (await client.memory()).database.info("memory", "cpu")
    times = psutil.Process(worker.process.pid).cpu_times()
    return Cost(
        redis["used_memory"] - redis["mem_clients_normal"] - redis["mem_aof_buffer"],
        1000 * (redis["used_cpu_user"] + redis["used_cpu_sys"]),
        1000 * (times.user + times.system),
    )


def _book(bench: Bench) -> Document:
    passages = read_rows(bench.data / "multihop" / "hotpotqa" / "passages.jsonl")
    text = "\n\n".join(row["text"] for row in passages).encode()[:DOCUMENT_BYTES]
    return Document(text=text.decode(errors="ignore"))
