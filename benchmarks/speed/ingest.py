"""From publishing to the last receipt, with each of our two embedders, against mem0."""

import asyncio
import re
from pathlib import Path

from benchmarks.speed.bench import Bench, Figure, processes, seconds
from benchmarks.speed.peers import ask_peer, pgvector
from hippostream import Trajectory
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.settings import DEFAULT_EMBEDDER, STATIC_EMBEDDER
from tests.support.commands import Command

OF_EACH_SET = 1000
MEM0_TAKES_ONE_IN = 5
TARGETS = {"default": (DEFAULT_EMBEDDER, 5), "static": (STATIC_EMBEDDER, 20)}
# With a name in it, so that the dictionary is loaded before the clock starts.
WARMING_UP = Trajectory(problem="Has Ann started it?", solution="She has.")


async def measure(bench: Bench) -> list[Figure]:
    solved = [each for name in ("gsm8k", "math") for each in bench.solved(name)[:OF_EACH_SET]]
    solutions = [StoredTrajectory.of(each).steps for each in solved]
    steps, sample = sum(map(len, solutions)), solutions[::MEM0_TAKES_ONE_IN]
    async with pgvector(bench) as url:
        its_seconds = await ask_peer(bench, "mem0_add", url=url, solutions=sample)
    its_rate = sum(map(len, sample)) / its_seconds

    figures, peaks = [], {}
    for name, (embedder, target) in TARGETS.items():
        taken, peaks[name] = await _through_kafka(bench, solved, embedder)
        detail = f"{steps / taken:.0f} and {its_rate:.0f} steps a second"
        ratio = steps / taken / its_rate
        figures.append(Figure(f"ingest over mem0, {name} embedder", ratio, target, True, detail))
    detail = ", ".join(f"{peak:.0f} with the {name} embedder" for name, peak in peaks.items())
    return [
        *figures,
        Figure("a stream worker's peak, MB", max(peaks.values()), 1000, False, detail),
    ]


def peak_megabytes(worker: Command) -> float:
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6


async def _through_kafka(
    bench: Bench, solved: list[Trajectory], embedder: str
) -> tuple[float, float]:
    """The seconds, publishing included, and the worker's memory."""
    async with (
        bench.namespace(embedder=embedder) as client,
        processes(client.settings, "stream-worker") as [worker],
    ):
        await client.remember(WARMING_UP)
        taken = await seconds(asyncio.gather(*map(client.remember, solved)))
        assert (await client.stats()).trajectories == len({each.source_id for each in solved}) + 1
        return taken, peak_megabytes(worker)
