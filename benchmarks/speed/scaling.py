"""Four workers against one, for a single tenant. Two cores cannot show it with real models."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from unittest.mock import patch

from benchmarks.speed.bench import Bench, Figure, processes, seconds
from benchmarks.speed.slow_embedder import SlowEncoder
from hippostream import Client, Problem, Trajectory
from hippostream.models import embedder
from hippostream.schemas import Topics
from tests.support.kafka import Kafka
from tests.support.servers.scripted_llm import ScriptedLLM
from tests.support.waiting import eventually

WORKERS = 4
EVENTS = 1200
LLM_SECONDS = 0.25
CONCURRENCY = 6

_STREAM, _QUERY = "stream-worker", "query-worker"


async def measure(bench: Bench) -> list[Figure]:
    with closing(ScriptedLLM()) as llm, patch.object(embedder, "open_encoder", _stand_in):
        llm.reply = lambda _: time.sleep(LLM_SECONDS) or "The answer is 42."
        async with (
            bench.namespace() as rebuilt,
            bench.namespace() as written,
            bench.namespace(llm_url=llm.url, concurrency=CONCURRENCY) as asked,
        ):
            async with _fleets(WORKERS, (rebuilt, _STREAM), (asked, _QUERY)):
                many = [
                    await _rate(_write(rebuilt)),
                    await _rate(_ask(asked, first=0)),
                    await _rate(rebuilt.rebuild()),
                ]
            # A lone worker sleeps nearly all the time, so the three are timed at once.
            async with _fleets(1, (written, _STREAM), (asked, _QUERY), (rebuilt, _STREAM)):
                work = _write(written), _ask(asked, first=EVENTS), rebuilt.rebuild()
                one = await asyncio.gather(*map(_rate, work))
    names = f"{_STREAM}s over 1", f"{_QUERY}s over 1", f"{_STREAM}s over 1, in a rebuild"
    return [
        Figure(f"{WORKERS} {name}", m / o, 3.5, True, f"{m:.0f} and {o:.0f} events a second")
        for name, m, o in zip(names, many, one, strict=True)
    ]


@asynccontextmanager
async def _fleets(count: int, *wanted: tuple[Client, str]) -> AsyncIterator[None]:
    """So many workers of each role, once they have their shares of the partitions."""
    async with AsyncExitStack() as exits:
        module = "benchmarks.speed.slow_embedder"
        fleets = [processes(c.settings, *[role] * count, module=module) for c, role in wanted]
        await asyncio.gather(*map(exits.enter_async_context, fleets))
        for client, role in wanted:
            await _settled(client, role, count)
        await asyncio.sleep(3)
        yield


async def _settled(client: Client, role: str, count: int) -> None:
    topics = Topics(client.settings.namespace)
    group = topics.query_group if role == _QUERY else topics.stream_group(topics.trajectories)
    shares = [client.settings.partitions // count] * count
    with closing(Kafka(client.settings)) as kafka:
        await eventually(lambda: kafka.members(group) == shares)


async def _write(client: Client) -> None:
    solved = (Trajectory(problem=f"What is {n} + 1?", solution=n + 1) for n in range(EVENTS))
    await asyncio.gather(*map(client.remember, solved))


async def _ask(client: Client, first: int) -> None:
    """An id that was asked before would get its stored answer."""
    numbers = range(first, first + EVENTS)
    problems = (Problem(id=n, problem=f"What is {n} + 1?", memory="off") for n in numbers)
    await asyncio.gather(*map(client.ask, problems))


async def _rate(work: Awaitable[object]) -> float:
    return EVENTS / await seconds(work)


def _stand_in(*_: object) -> SlowEncoder:
    return SlowEncoder()
