"""What every part shares: the data, the services, and ways to time things."""

import asyncio
import secrets
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, redirect_stderr
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from redis.asyncio import Redis

from benchmarks.splits import read_rows
from hippostream import Client, Settings, Trajectory
from hippostream.kafka.topics import ensure_topics
from hippostream.memory import Recall
from hippostream.memory.model.recipes import Excerpts, Halves
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.models.embedder import Embedder, Vector
from hippostream.settings import DEFAULT_EMBEDDER
from hippostream.stack.ports import free_ports
from hippostream.stack.servers import redis_server
from tests.support.commands import Command

T = TypeVar("T")

STEPS = 20_000
QUERIES = 300


class Figure(NamedTuple):
    name: str
    value: float
    target: float | None
    more_is_better: bool
    detail: str

    @classmethod
    def of(
        cls,
        name: str,
        over: float,
        under: float,
        unit: str,
        at_least: float = 0,
        at_most: float = 0,
    ) -> "Figure":
        """A ratio, with one of the two targets."""
        detail = f"{over:,.1f} and {under:,.1f} {unit}"
        return cls(name, over / under, at_least or at_most, bool(at_least), detail)

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        is_met = self.value >= self.target if self.more_is_better else self.value <= self.target
        bound = "at least" if self.more_is_better else "at most"
        return f"{bound} {self.target:,g}: {'met' if is_met else 'missed'}"


@dataclass
class Bench:
    data: Path
    out: Path
    settings: Settings

    def solved(self, name: str) -> list[Trajectory]:
        fields = ("question", "answer") if name == "gsm8k" else ("problem", "solution")
        rows = read_rows(self.data / name / "train.jsonl")
        return [Trajectory(problem=row[fields[0]], solution=row[fields[1]]) for row in rows]

    @cached_property
    def remembered(self) -> list[Trajectory]:
        """The first of gsm8k, as many as have 20,000 steps."""
        chosen, steps = [], 0
        for trajectory in self.solved("gsm8k"):
            if steps >= STEPS:
                break
            chosen.append(trajectory)
            steps += len(StoredTrajectory.of(trajectory).steps)
        return chosen

    @cached_property
    def queries(self) -> list[str]:
        """The last problems of gsm8k, which no memory here holds."""
        return [trajectory.problem or "" for trajectory in self.solved("gsm8k")[-QUERIES:]]

    async def vectors(self) -> dict[str, Vector]:
        return await self.vectors_of(texts_of(self.remembered), "vectors")

    async def vectors_of(self, texts: list[str], name: str) -> dict[str, Vector]:
        """They are kept under the name, for the next run."""
        path = self.out / f"{name}.npy"
        if not path.exists():
            made = await (await Embedder.load(DEFAULT_EMBEDDER, self.settings)).embed_distinct(
                texts
            )
            np.save(path, [made[text] for text in texts])
        return dict(zip(texts, np.load(path), strict=True))

    @asynccontextmanager
    async def namespace(self, **changes: Any) -> AsyncIterator[Client]:
        changes["namespace"] = f"speed-{secrets.token_hex(4)}"
        async with Client(self.settings.model_copy(update=changes)) as client:
            await ensure_topics(client.settings)
            yield client
            await (await client.memory()).database.delete_matching(f"{changes['namespace']}:*")

    @asynccontextmanager
    async def kept_memory(
        self, name: str, fill: Callable[[Recall], Awaitable[None]]
    ) -> AsyncIterator[tuple[Client, Recall]]:
        """It has a Redis of its own, whose dump is kept for the next run, as filling is slow."""
        folder, [port] = self.out / name, free_ports(1)
        settings = self.settings.model_copy(update={"redis": f"redis://127.0.0.1:{port}"})
        async with redis_server(folder, port, {"appendonly": "no"}), Client(settings) as client:
            memory = await client.memory()
            view = await memory.view((await memory.ensure_generations()).live)
            if not (folder / "dump.rdb").exists():
                await fill(view)
                async with Redis.from_url(settings.redis, socket_timeout=None) as redis:
                    await redis.save()
            yield client, view


@asynccontextmanager
async def processes(
    settings: Settings, *roles: str, module: str = "hippostream", **environment: str
) -> AsyncIterator[list[Command]]:
    async with AsyncExitStack() as exits:
        started = [Command(settings, role, module=module, **environment) for role in roles]
        for command in started:
            exits.callback(_close_quietly, command)
        yield [await command.ready(" ready: ") for command in started]


def texts_of(trajectories: Sequence[Trajectory]) -> list[str]:
    """All that a worker embeds for them, each once."""
    steps = (halves for each in trajectories for halves in halves_of(StoredTrajectory.of(each)))
    return list(dict.fromkeys(text for state, own in steps for text in (*state, *own)))


def halves_of(source: StoredTrajectory) -> Iterator[Halves]:
    return source.embedded(Excerpts(), range(len(source.steps)))


async def seconds(work: Awaitable[object]) -> float:
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


async def in_turns(
    queries: Sequence[T], **ways: Callable[[T], Awaitable[object]]
) -> dict[str, list[float]]:
    """Milliseconds for each way. They take turns, so that a change in load falls on all."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    for query in (*queries[-10:], *queries):
        for name, way in ways.items():
            times[name].append(1000 * await seconds(way(query)))
            await asyncio.sleep(0.002)  # for what it has left to do
    return {name: each[10:] for name, each in times.items()}


def p95(times: Sequence[float]) -> float:
    return statistics.quantiles(times, n=20)[-1]


def _close_quietly(command: Command) -> None:
    with redirect_stderr(StringIO()), closing(command):
        pass
