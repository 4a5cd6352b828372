"""Recall among a million steps, against ten thousand and against an exact search.

Random vectors would mislead, as they have no neighbours. So the steps are 50 copies of real ones,
in which each text's vector has another real one added at half its length.
"""

import zlib
from collections.abc import Sequence

import numpy as np
import orjson

from benchmarks.speed.bench import Bench, Figure, halves_of, in_turns, p95
from benchmarks.speed.shards import BATCH, Prepared
from hippostream.memory import Recall
from hippostream.memory.model.changes import arrival_of
from hippostream.memory.model.vectors import step_vector, unit, weighted_sum
from hippostream.memory.store.steps import StepFilter
from hippostream.memory.write.writer import Writer
from hippostream.models.embedder import Embedder, Vector
from hippostream.text.excerpts import without_markup

SIZES = {"small": 10_000, "large": 1_000_000}
NEAREST = 10


class Perturbed(Prepared):
    """The embedder for one copy, whose problems end in its mark."""

    def __init__(self, real: Embedder, known: dict[str, Vector], mark: str) -> None:
        super().__init__(real, known)
        self._mark, self._others = mark, list(known.values())

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        vectors = await super().embed([text.removesuffix(self._mark) for text in texts])
        others = (zlib.crc32(f"{self._mark}{t}".encode()) % len(self._others) for t in texts)
        return [unit(v + 0.5 * self._others[n]) for v, n in zip(vectors, others, strict=True)]


async def fill(bench: Bench, view: Recall, tenant: str) -> list[list[str]]:
    """Returns each query's nearest steps, by an exact search."""
    known = await bench.vectors()
    queries = np.stack(await view.embedder.embed(list(map(without_markup, bench.queries))))
    best: list[list[tuple[float, str]]] = [[] for _ in queries]
    size = copy = 0
    while size < SIZES[tenant]:
        mark, arrivals = f" ({(copy := copy + 1)})", []
        for each in bench.remembered:
            if size < SIZES[tenant]:
                renamed = each.model_copy(update={"tenant": tenant, "problem": each.problem + mark})
                arrivals.append(arrival_of(renamed, 1))
                size += len(arrivals[-1].source.steps)
        embedder = Perturbed(view.embedder, known, mark)
        for start in range(0, len(arrivals), BATCH):
            await Writer(view.store, embedder).apply(arrivals[start : start + BATCH])

        ids = [step_id for each in arrivals for step_id in each.source.step_ids]
        steps = [halves for each in arrivals for halves in halves_of(each.source)]
        of = await embedder.embed_distinct(text for pair in steps for half in pair for text in half)
        sums = np.stack([weighted_sum(state, of) + weighted_sum(own, of) for state, own in steps])
        for held, scores in zip(best, queries @ sums.T, strict=True):
            held += [(scores[n], ids[n]) for n in np.argpartition(-scores, NEAREST)[:NEAREST]]
        print(f"  {tenant}: {size:,} steps", flush=True)
    return [[step_id for _, step_id in sorted(held, reverse=True)[:NEAREST]] for held in best]


async def measure(bench: Bench) -> list[Figure]:
    nearest = bench.out / "million" / "exact.json"

    async def fill_both(view: Recall) -> None:
        await fill(bench, view, "small")
        nearest.write_bytes(orjson.dumps(await fill(bench, view, "large")))

    async with bench.kept_memory("million", fill_both) as (client, view):
        exact = orjson.loads(nearest.read_bytes())

        def recall(tenant: str):
            return lambda text: client.recall(text, tenant=tenant, kind="step", limit=NEAREST)

        times = await in_turns(bench.queries, small=recall("small"), large=recall("large"))
        found = [await _from_the_index(view, text) for text in bench.queries]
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


async def _from_the_index(view: Recall, text: str) -> set[str]:
    """A recall would fold the copies into one, and add what keywords find."""
    [vector] = await view.embedder.embed([without_markup(text)])
    found = await view.store.steps("large").nearest(
        step_vector(vector, vector), NEAREST, StepFilter()
    )
    return {each.source.step_ids[each.position] for each in found[:NEAREST]}
