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
DOCUMENT_BYTES = 980_000  # with its escapes, it just fits in an event


class Cost(NamedTuple):
    redis_bytes: float
    redis_ms: float
    worker_ms: float


async def measure(bench: Bench) -> list[Figure]:
    solved = bench.solved("gsm8k")[:SOLUTIONS]
    steps = sum(len(StoredTrajectory.of(each).steps) for each in solved)
    async with bench.namespace() as client, processes(client.settings, "stream-worker") as [worker]:
        await client.remember(Trajectory(problem="Is it running?", solution="It is."))
        figures = await _figures(client, worker, "a step of gsm8k", solved, steps)
        for name in ("retail", "sql-gpt4"):
            runs = [Trajectory(messages=run["messages"]) for run in runs_in(bench.data, name)]
            turns = [turn for run in runs for turn in StoredTrajectory.of(run).turns]
            calls = sum(bool(turn.tool) for turn in turns) / len(runs)
            about = f"a run of {name}, with {calls:.1f} calls"
            figures += await _figures(client, worker, about, runs, len(runs))
        return figures + await _figures(client, worker, "a document of 1 MB", [_book(bench)], 1)


async def _figures(
    client: Client, worker: Command, about: str, events: Sequence[Trajectory | Document], count: int
) -> list[Figure]:
    events = [event.model_copy(update={"tenant": about}) for event in events]
    before = await _so_far(client, worker)
    await asyncio.gather(*map(client.remember, events))
    after = await _so_far(client, worker)
    cost = Cost(*((now - then) / count for now, then in zip(after, before, strict=True)))
    detail = (
        f"CPU: {cost.worker_ms:,.1f} ms of a worker and {cost.redis_ms:,.1f} ms of Redis; "
        f"{sum(len(encode(event)) for event in events) / count:,.0f} bytes as an event"
    )
    return [Figure(f"Redis's bytes for {about}", cost.redis_bytes, None, False, detail)]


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
