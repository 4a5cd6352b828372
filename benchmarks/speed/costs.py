"""What a step, a run and a document cost: the figures from which a deployment is sized."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import psutil

from benchmarks.advice.cases import runs_in
from benchmarks.speed.bench import Bench, Figure, processes
from benchmarks.splits import read_rows
from hippostream import Client, Document, Trajectory
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.schemas import encode
from tests.support.commands import Command

SOLUTIONS = 1000
RUNS = {"retail": 1, "gemini": 5, "sql-gpt4": 1}
"""Of each set, one run in so many is taken."""
DOCUMENT_BYTES = 980_000  # with its escapes, it just fits in an event


class Cost(NamedTuple):
    redis_bytes: float
    redis_ms: float
    worker_ms: float
    event_bytes: float = 0

    def of(self, one: str, count: int) -> Figure:
        each = Cost(*(total / count for total in self))
        detail = (
            f"CPU: {each.worker_ms:,.1f} ms of a worker and {each.redis_ms:,.1f} ms of Redis; "
            f"{each.event_bytes:,.0f} bytes as an event"
        )
        return Figure(f"Redis's bytes for {one}", each.redis_bytes, None, False, detail)


async def measure(bench: Bench) -> list[Figure]:
    solved = bench.solved("gsm8k")[:SOLUTIONS]
    steps = sum(len(StoredTrajectory.of(each).steps) for each in solved)
    async with bench.namespace() as client, processes(client.settings, "stream-worker") as [worker]:
        await client.remember(Trajectory(problem="Is it running?", solution="It is."))
        figures = [(await _cost(client, worker, "gsm8k", solved)).of("a step of gsm8k", steps)]
        for name, one_in in RUNS.items():
            runs = [Trajectory(messages=r["messages"]) for r in runs_in(bench.data, name)[::one_in]]
            calls = sum(bool(turn.tool) for run in runs for turn in StoredTrajectory.of(run).turns)
            cost = await _cost(client, worker, name, runs)
            per_call = f"a worker's CPU for a call of {name}, ms", cost.worker_ms / calls
            figures += [
                cost.of(f"a run of {name}, with {calls / len(runs):.1f} calls", len(runs)),
                Figure(*per_call, None, False, f"{calls:,} calls"),
            ]
        cost = await _cost(client, worker, "book", [_book(bench)])
        return [*figures, cost.of("a document of 1 MB", 1)]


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
