"""Fits the next generation's centroids to a sample of what the live one holds."""

import asyncio
import logging
from collections import Counter

import numpy as np

from hippostream.memory.model.centroids import FEWEST_SHARDS, Centroids
from hippostream.memory.store.store import Store
from hippostream.memory.write.shard_choice import vectors_of
from hippostream.models.embedder import Embedder, Embeddings

log = logging.getLogger(__name__)

FEWEST_PROBLEMS_A_SHARD = 64
"""A tenant with fewer gets no centroids, and all of its shards are searched."""

_SAMPLED_A_SHARD = 128
_MOST_RUNS = 0.1  # of the sample. A run's steps are sought by its turns, and not by its problem
_MOST_OF_ONE_PERSON = 4  # so that a centroid, which outlives forgetting, is no portrait of them


async def fit_centroids(live: Store, new: Store, embedder: Embedder) -> None:
    """Call it before the workers learn of the new generation, which they place sources by."""
    if new.generation.shards < FEWEST_SHARDS:
        return
    fitted = {tenant: await _fit(live, new, embedder, tenant) for tenant in await live.tenants()}
    for tenant, centroids in fitted.items():  # last, so that an interruption leaves none behind
        if centroids:
            await new.centroids(tenant).save(centroids)
            log.info("Recalls of the tenant %r will be routed.", tenant)


async def _fit(live: Store, new: Store, embedder: Embedder, tenant: str) -> Centroids | None:
    shards = new.generation.shards
    fewest = FEWEST_PROBLEMS_A_SHARD * shards
    if await live.heads.live_count(tenant) < fewest:
        return None
    floor = await live.heads.floor(tenant)  # first, so that a removal meanwhile takes them out
    sample = [source async for source in live.steps(tenant).sample(_SAMPLED_A_SHARD * shards)]
    heads = await live.heads.get(tenant, [source.id for source in sample])
    sample = [source for source in sample if heads[source.id].live]  # a removal may be under way
    if sum(bool(source.turns) for source in sample) > _MOST_RUNS * len(sample):
        return None
    problems: set[str] = set()
    people: Counter[str | None] = Counter()
    for source in sample:
        people[source.data_subject] += 1
        if not source.data_subject or people[source.data_subject] <= _MOST_OF_ONE_PERSON:
            problems.add(source.problem)
    vectors = await vectors_of(sorted(problems), new.generation, Embeddings(embedder))
    if len(vectors) < fewest:
        return None
    return await asyncio.to_thread(Centroids.fit, np.stack(vectors), shards, floor)
