"""Ways to fill the memory and to compare two of them."""

import json

from hippostream import Document, Trajectory
from hippostream.memory import Memory
from hippostream.memory.model.changes import arrival_of

APPLES = {
    "id": "apples",
    "problem": "Tom has 8 apples and gives Ann 5. How many apples does he keep?",
    "solution": "Tom gives Ann 5 apples.\nHe keeps 8 - 5 = 3 apples.",
    "answer": "3",
}
CIRCLE = {
    "id": "circle",
    "problem": "What is the area of a circle of radius 3?",
    "solution": "The area is $\\pi r^2$. With $r = 3$ it is $9\\pi$.",
}
LIKE_APPLES = "Sue has 9 apples and gives Bob 2. How many apples does she keep?"


def arrival(fields, time=1, **changes):
    model = Document if "text" in fields else Trajectory
    return arrival_of(model(**{**fields, **changes}), time)


async def live_view(memory):
    return await memory.view((await memory.ensure_generations()).live)


async def open_memory(database, settings):
    view = await live_view(await Memory(database, settings).opened())
    return view.store, view.embedder


async def records(store, tenant="default"):
    """All that a tenant's memory holds, but for what the order of arrival may decide."""
    redis, found = store.database.redis, {}
    for number in range(store.generation.shards):
        shard = store.keys.shard(tenant, number)
        steps = await redis.hgetall(shard.steps)
        placements = {s: json.loads(p) for s, p in (await redis.hgetall(shard.placements)).items()}
        members = await redis.zrange(shard.members, 0, -1)
        assert members == sorted(entry + step for step, entry in steps.items())
        assert await _size(redis, shard.vectors, shard.crowd) == len(set(steps.values()))
        assert not await redis.exists(shard.spare_steps)
        found[number] = {
            "sources": {s: await store.source(tenant, s) for s in await redis.hkeys(shard.sources)},
            "placements": {s: p["steps"] for s, p in placements.items() if p["steps"]},
            "holders": await redis.zrange(shard.holders, 0, -1),
            "steps": set(steps),
            "keywords": await redis.zrange(shard.keywords, 0, -1),
            "graph": await _graph_records(redis, store.keys.graph(tenant, number)),
        }
    return found


async def evidence_in(store, tenant="default"):
    """All that lessons are drawn from, as it is filed."""
    redis, keys = store.database.redis, store.keys.evidence(tenant)
    return {
        "facts": await redis.hgetall(keys.precedents),
        "postings": set(await redis.zrange(keys.postings, 0, -1)),
        "observations": await redis.hgetall(keys.observations),
        "failures": dict(await redis.zrange(keys.failures, 0, -1, withscores=True)),
        "topics": dict(await redis.zrange(keys.topics, 0, -1, withscores=True)),
    }


async def _size(redis, *vector_sets):
    return sum([await redis.execute_command("VCARD", key) for key in vector_sets])


async def _graph_records(redis, graph):
    hashes = (graph.documents, graph.passages, graph.subjects)
    documents, passages, subjects = [await redis.hgetall(key) for key in hashes]
    triples = sum(len(json.loads(passage)["triples"]) for passage in passages.values())
    assert await _size(redis, graph.passage_vectors, graph.passage_crowd) == len(passages)
    assert await _size(redis, graph.subject_vectors) == len(subjects)
    assert await _size(redis, graph.triple_vectors) == triples
    assert not await redis.exists(graph.spare_passages)
    links = [await redis.zrange(key, 0, -1) for key in (graph.mentions, graph.relations)]
    return [documents, passages, subjects, *links]
