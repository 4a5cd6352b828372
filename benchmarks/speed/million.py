"""Recall among a million steps, against ten thousand and against an exact search.

Random vectors would mislead, as they have no neighbours. So the steps are 50 copies of real ones,
in which each text's vector has another real one added at half its length.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import orjson
from redis.asyncio import Redis

from benchmarks.speed.bench import Bench, Figure, in_turns, p95
from hippostream import Client
from hippostream.memory import Recall
from hippostream.memory.model.head import Head
from hippostream.memory.model.placement import Placement
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.write.placing import place
from hippostream.memory.write.steps import StepWriter
from hippostream.models.embedder import Vector
from hippostream.stack.ports import free_ports
from hippostream.stack.servers import redis_server
from hippostream.text.words import normalise

SIZES = {"small": 10_000, "large": 1_000_000}
NEAREST = 10


class Perturbed:
    """Stands in for the embedder, for one copy. A problem's text has the copy's number after it."""

    def __init__(self, real: dict[str, Vector], copy: int) -> None:
        vectors = np.stack(list(real.values()))
        vectors += 0.5 * np.random.default_rng(copy).permutation(vectors)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        self.vectors = dict(zip(real, vectors, strict=True))
        self.vectors |= {f"{text} {copy}": vector for text, vector in self.vectors.items()}

    async def of(self, _: Iterable[str]) -> dict[str, Vector]:
        return self.vectors


async def fill(bench: Bench, view: Recall, tenant: str) -> list[list[str]]:
    """Through the workers' own script. Returns each query's nearest steps, by an exact search."""
    real, originals = (
        await bench.vectors(),
        [StoredTrajectory.of(each) for each in bench.remembered],
    )
    queries = np.stack(await view.embedder.embed(list(map(normalise, bench.queries))))
    best: list[list[tuple[float, str]]] = [[] for _ in queries]
    revision, size, copy = Head(changes=1).revision, 0, 0
    while size < SIZES[tenant]:
        perturbed, sources = Perturbed(real, copy := copy + 1), []
        for each in originals:
            if size < SIZES[tenant]:
                renamed = {"id": f"{each.id}-{copy}", "problem": f"{each.problem} {copy}"}
                sources.append(each.model_copy(update=renamed))
                size += len(each.steps)
        for start in range(0, len(sources), 200):
            placements = [
                Placement(tenant, s.id, revision, s) for s in sources[start : start + 200]
            ]
            placings = await StepWriter(view.store).placings(placements, perturbed)
            await place(view.store.database, placings, [], when_full=False)

        ids, of = [step_id for each in sources for step_id in each.step_ids], perturbed.vectors
        sums = np.stack([of[a] + of[b] for each in sources for a, b in each.embedded()])
        for held, scores in zip(best, queries @ sums.T, strict=True):
            held += [(scores[n], ids[n]) for n in np.argpartition(-scores, NEAREST)[:NEAREST]]
        print(f"  {tenant}: {size:,} steps", flush=True)
    return [[step_id for _, step_id in sorted(held, reverse=True)[:NEAREST]] for held in best]


async def measure(bench: Bench) -> list[Figure]:
    """Filling takes most of an hour, so the dump is kept for the next run."""
    folder, [port] = bench.out / "million", free_ports(1)
    settings = bench.settings.model_copy(update={"redis": f"redis://127.0.0.1:{port}"})
    async with redis_server(folder, port, {"appendonly": "no"}), Client(settings) as client:
        exact = await _filled(bench, client, folder / "exact.json")

        def recall(tenant: str):
            return lambda text: client.recall(text, tenant=tenant, kind="step", limit=NEAREST)

        times = await in_turns(bench.queries, small=recall("small"), large=recall("large"))
        found = [{item.id for item in await recall("large")(text)} for text in bench.queries]
    small, large = p95(times["small"]), p95(times["large"])
    share = np.mean(
        [len(each & set(ids)) / NEAREST for each, ids in zip(found, exact, strict=True)]
    )
    return [
        Figure(
            "recall p95, 1,000,000 steps over 10,000",
            large / small,
            2,
            False,
            f"{large:.1f} ms and {small:.1f} ms",
        ),
        Figure("recall@10 at 1,000,000 steps", float(share), 0.95, True, "against an exact search"),
    ]


async def _filled(bench: Bench, client: Client, path: Path) -> list[list[str]]:
    if not path.exists():
        memory = await client.memory()
        view = await memory.view((await memory.ensure_generations()).live)
        await fill(bench, view, "small")
        exact = await fill(bench, view, "large")
        async with Redis.from_url(client.settings.redis, socket_timeout=None) as redis:
            await redis.save()
        path.write_bytes(orjson.dumps(exact))
    return orjson.loads(path.read_bytes())
