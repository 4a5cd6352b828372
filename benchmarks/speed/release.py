"""This code against the release's. Each has its own workers and gateway, and they take turns."""

import asyncio
import statistics
import subprocess
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Any

import httpx2

from benchmarks.speed.bench import Bench, Figure, in_turns, p95, processes, seconds
from benchmarks.splits import Row, read_rows
from hippostream import Client
from hippostream.stack.ports import free_ports
from tests.support.commands import ROOT
from tests.support.servers.scripted_llm import ScriptedLLM

RELEASE = "c732a9d"
SOLUTIONS, AT_ONCE, QUERIES = 1500, 250, 150
MOST_SLOWDOWN = 1.2

Post = Callable[..., Awaitable[Any]]


async def measure(bench: Bench) -> list[Figure]:
    solutions = read_rows(bench.data / "gsm8k" / "train.jsonl")[:SOLUTIONS]
    solutions = [{"problem": row["question"], "solution": row["answer"]} for row in solutions]
    passages, questions = (
        read_rows(bench.data / "multihop" / "musique_train" / f"{name}.jsonl")
        for name in ("passages", "questions")
    )
    questions, problems = [row["question"] for row in questions], bench.queries[:QUERIES]
    async with _serving(bench, ROOT) as (ours, client), _serving(bench, _tree(bench)) as (old, _):

        async def indexing(route: str, rows: list[Row]) -> Figure:
            taken: defaultdict[Post, float] = defaultdict(float)
            for start in range(0, len(rows), AT_ONCE):
                for post in (ours, old):
                    taken[post] += await seconds(post(route, rows[start : start + AT_ONCE]))
            return _compared(f"indexing {route}", taken[ours], taken[old], "s")

        async def latency(name: str, route: str, bodies: list[Row], statistic: Any) -> Figure:
            times = await in_turns(bodies, ours=partial(ours, route), old=partial(old, route))
            return _compared(name, *map(statistic, times.values()), "ms")

        facts = {"tenant": "facts"}
        steps = [{"text": text, "kind": "step"} for text in problems]
        walks = [{"text": text, "kind": "passage", **facts} for text in questions]
        asked = [{"problem": text} for text in problems]
        return [
            await indexing("trajectories", solutions),
            await indexing("documents", [row | facts for row in passages]),
            await latency("a recall of steps, p95", "recall", steps, p95),
            await latency("a graph recall, p95", "recall", walks, p95),
            await latency(
                "a problem until its answer, median", "problems", asked, statistics.median
            ),
            await _graph_over_dense(client, questions),
        ]


def _compared(name: str, ours: float, old: float, unit: str) -> Figure:
    return Figure.of(f"{name}, over the release's", ours, old, unit, at_most=MOST_SLOWDOWN)


async def _graph_over_dense(client: Client, questions: list[str]) -> Figure:
    memory = await client.memory()
    view = await memory.view((await memory.ensure_generations()).live)
    ways = {way.__name__: partial(way, "facts", limit=5) for way in (view.graph, view.dense)}
    graph, dense = map(p95, (await in_turns(questions, **ways)).values())
    return Figure.of("a graph recall over a dense one, p95", graph, dense, "ms", at_most=2.5)


def _tree(bench: Bench) -> Path:
    if not (folder := bench.out / RELEASE).exists():
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "--quiet", RELEASE], check=True)
    return folder


@asynccontextmanager
async def _serving(bench: Bench, tree: Path) -> AsyncIterator[tuple[Post, Client]]:
    roles, gateway = ("stream-worker", "query-worker", "gateway"), f"127.0.0.1:{free_ports(1)[0]}"

    async def post(route: str, body: Row | list[Row]) -> Any:
        response = await http.post(f"/v1/{route}?wait=true&timeout=600", json=body)
        return response.raise_for_status().json()

    with closing(ScriptedLLM()) as llm:
        async with (
            bench.namespace(llm_url=llm.url, gateway=gateway) as client,
            processes(client.settings, *roles, PYTHONPATH=str(tree), PYTHONSAFEPATH="1"),
            httpx2.AsyncClient(base_url=f"http://{gateway}", timeout=None, trust_env=False) as http,
        ):
            has_advice = (await http.get("/v1/failures")).is_success
            assert has_advice == (tree == ROOT), "the processes run the wrong code"
            await asyncio.gather(
                post("trajectories", {"problem": "Is it running?", "solution": "It is."}),
                post("documents", {"tenant": "facts", "text": "It is running."}),
            )
            yield post, client
