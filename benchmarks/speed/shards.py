"""A recall that is routed to a few of 32 shards, against one that searches them all.

One cluster of three nodes holds the same 20,000 steps twice: placed by a hash, as a new memory
does it, and placed by the centroids that a rebuild would fit to that memory.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from cachetools import LRUCache

from benchmarks.speed.bench import Bench, Figure
from hippostream.database import Database
from hippostream.memory import Memory, Recall
from hippostream.memory.model.changes import arrival_of
from hippostream.memory.write.centroid_fitting import fit_centroids
from hippostream.memory.write.writer import Writer
from hippostream.models.embedder import Embedder, Vector
from hippostream.schemas.inputs import RecallOptions
from tests.support.servers.clusters import redis_cluster

SHARDS = 32
NEAREST = 10
BATCH = 256


class Prepared(Embedder):
    """Gives the real embedder's vectors, from the cache where it has them."""

    def __init__(self, real: Embedder, known: dict[str, Vector]) -> None:
        self.__dict__.update(real.__dict__)
        self._real, self._known = real, known
        self.recent = LRUCache(real.recent.maxsize)

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        new = [text for text in texts if text not in self._known]
        self._known.update(zip(new, await self._real.embed(new), strict=True))
        return [self._known[text] for text in texts]


async def measure(bench: Bench) -> list[Figure]:
    with TemporaryDirectory() as folder:
        async with redis_cluster(Path(folder)) as nodes:
            database = await Database.connect(f"redis://127.0.0.1:{next(iter(nodes))}")
            try:
                return await compare(bench, *await fill(bench, database))
            finally:
                await database.close()


async def fill(bench: Bench, database: Database) -> tuple[Recall, Recall]:
    memory = Memory(database, bench.settings.model_copy(update={"shards": SHARDS}))
    live = (await memory.ensure_generations()).live
    hashed, routed = memory.store(live), memory.store(await memory.embedders.new_generation(live))
    embedder = Prepared(await memory.embedders.of(live), await bench.vectors())
    arrivals = [arrival_of(trajectory, 1) for trajectory in bench.remembered]
    for store in (hashed, routed):
        if store is routed:
            await fit_centroids(hashed, routed, embedder)
        for start in range(0, len(arrivals), BATCH):
            await Writer(store, embedder).apply(arrivals[start : start + BATCH])
    return Recall(hashed, embedder), Recall(routed, embedder)


async def compare(bench: Bench, everywhere: Recall, routed: Recall) -> list[Figure]:
    """The two take turns, so that a change in load falls on both."""

    async def redis_ms() -> float:
        nodes = await routed.store.database.info("cpu")
        return 1000 * sum(node["used_cpu_user"] + node["used_cpu_sys"] for node in nodes)

    async def recall(view: Recall, query: str) -> tuple[set[str], float]:
        before = await redis_ms()
        items = await view.items(query, RecallOptions(kind="step", limit=NEAREST))
        return {item.id for item in items}, await redis_ms() - before

    rows = [(*await recall(everywhere, q), *await recall(routed, q)) for q in bench.queries]
    wanted, of_all, found, of_few = zip(*rows, strict=True)
    share = mean(len(ours & all_) / len(all_) for ours, all_ in zip(found, wanted, strict=True))
    name = f"Redis's time for a recall, routed over all {SHARDS} shards"
    return [
        Figure.of(name, mean(of_few), mean(of_all), "ms of CPU on three nodes", at_most=0.25),
        Figure(f"recall@{NEAREST} of a routed recall", share, 0.9, True, "against all shards"),
    ]
