"""A large tenant's shards are divided by topic, and a recall searches the vectors of a few."""

import asyncio

import pytest

from hippostream import Trajectory
from hippostream.memory import Recall
from hippostream.memory.model.centroids import Centroids
from hippostream.memory.model.changes import Removal, Ruling
from hippostream.memory.recall.eligibility import Filter
from hippostream.memory.write import centroid_fitting
from hippostream.memory.write.writer import Writer
from tests.support.memory import arrival, live_view, records
from tests.support.samples.runs import acts, rendered, says

SHARDS = 4
TOPICS = {
    "baking": "How long does a loaf of {} grams bake in the oven?",
    "sailing": "Which sail does a yacht of {} feet set in a storm?",
    "taxes": "How much income tax is due on a salary of {} dollars?",
    "stars": "How bright is a star that is {} light years away?",
}
SOLVED = [
    {"id": f"{topic}-{n}", "problem": problem.format(20 + n), "steps": [f"It is {n}."]}
    for topic, problem in TOPICS.items()
    for n in range(10)
]
A_LOAF = TOPICS["baking"].format(750)


@pytest.fixture
def settings(settings, monkeypatch):
    monkeypatch.setattr(centroid_fitting, "FEWEST_PROBLEMS_A_SHARD", 8)
    return settings.model_copy(update={"shards": SHARDS})


@pytest.fixture
def rebuilt(memory, recall, remember):
    """The next generation of a memory of these sources, before any is written to it."""

    async def rebuilt(sources):
        await remember(*sources, time=5)
        new = memory.store(recall.store.generation.model_copy(update={"name": "g00000000"}))
        await centroid_fitting.fit_centroids(recall.store, new, recall.embedder)
        return Recall(new, recall.embedder)

    return rebuilt


@pytest.fixture
async def routed(rebuilt):
    view = await rebuilt(SOLVED)
    await write(view, *(arrival(each, 5) for each in SOLVED))
    return view


@pytest.fixture
def searched(database, monkeypatch):
    """The vector sets that have been searched."""
    keys, run = set(), database.run

    def spy(calls, **options):
        keys.update(call.keys[0] for call in calls if call.script == "steps/search")
        return run(calls, **options)

    monkeypatch.setattr(database, "run", spy)
    return keys


async def write(view, *changes):
    return await Writer(view.store, view.embedder).apply(changes)


async def layout(view):
    return [set(shard["sources"]) for shard in (await records(view.store)).values()]


async def far_from_a_loaf(view):
    """A source in a shard whose vectors a query about a loaf does not search."""
    [vector] = await view.embedder.embed([A_LOAF])
    near = (await view.store.centroids("default").read()).near(vector)
    ids = next(ids for shard, ids in enumerate(await layout(view)) if shard not in near)
    return next(each for each in SOLVED if each["id"] in ids)


async def test_a_recall_finds_in_a_few_shards_what_it_finds_in_all(routed, recall, searched):
    found = await routed.steps("default", A_LOAF, 5)
    assert len(searched) == 2
    assert {m.id for m in found} == {m.id for m in await recall.steps("default", A_LOAF, 5)}
    assert [len(ids) for ids in await layout(routed)] == [10] * SHARDS


async def test_a_code_a_rare_word_and_a_filter_find_their_match_in_any_shard(routed):
    far = await far_from_a_loaf(routed)
    steps = ["Look up DOCK-70317.", "Ask Marguerite Okafor."]
    odd = far | {"id": "odd", "steps": steps, "metadata": {"team": "ops"}}
    await write(routed, arrival(odd, 5))
    for query in (f"{A_LOAF} DOCK-70317", "Marguerite Okafor's loaf"):
        assert "odd" in [m.source_id for m in await routed.steps("default", query, 11)], query
    [match] = await routed.examples("default", A_LOAF, 1, Filter(where={"team": "ops"}))
    assert match.source_id == "odd"


async def test_all_shards_are_searched_where_a_few_cannot_answer(routed, searched):
    midway = rendered([*says("user", A_LOAF), *acts("weigh", "750 grams")])
    for recalling in (
        lambda: routed.examples("default", A_LOAF, len(SOLVED)),
        lambda: routed.examples("default", "Who wrote this violin sonata?", 1),
        lambda: routed.next_steps("default", midway, 1),
    ):
        searched.clear()
        await recalling()
        assert len(searched) == SHARDS


async def test_a_source_moves_with_its_problem_and_stays_with_its_like(routed):
    far = await far_from_a_loaf(routed)
    ruling = Ruling(tenant="default", logged_at=7, source_id="baking-0", time=7, correct=False)
    await write(routed, arrival(far, 6, id="baking-0"), ruling)
    [shard] = [ids for ids in await layout(routed) if "baking-0" in ids]
    assert far["id"] in shard
    assert (await routed.store.stats("default")).steps == len(SOLVED) - 1


async def test_a_revision_has_one_shard_even_if_workers_disagree(routed, monkeypatch):
    choices = iter(range(100))
    monkeypatch.setattr(Centroids, "shard_for", lambda *_: next(choices) % SHARDS)
    with monkeypatch.context() as dying:
        dying.setattr("hippostream.memory.model.head.Head.as_settled", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            await write(routed, arrival(SOLVED[0], 5, id="new"))
    assert await write(routed, arrival(SOLVED[0], 5, id="new")) == ["indexed"]
    assert sum("new" in ids for ids in await layout(routed)) == 1


async def test_centroids_go_with_their_tenant_whatever_the_order(routed, recall, writer):
    removal, later = Removal(tenant="default", logged_at=6), [arrival(s, 7) for s in SOLVED[::4]]
    await write(routed, *later, removal)
    await writer.apply([removal, *later])
    assert await routed.store.centroids("default").read() is None
    assert await layout(routed) == await layout(recall)


async def test_an_earlier_removal_is_replayed_and_the_centroids_stay(rebuilt, writer):
    await writer.apply([removal := Removal(tenant="default", logged_at=2)])
    await write(view := await rebuilt(SOLVED), removal)
    assert await view.store.centroids("default").read()


@pytest.mark.parametrize(
    "sources",
    [
        SOLVED[::2],
        [each | {"data_subject": each["id"].partition("-")[0]} for each in SOLVED],
        [{"messages": [*says("user", each["problem"]), *acts("weigh", "ok")]} for each in SOLVED],
    ],
    ids=["a small tenant", "a few people", "runs"],
)
async def test_no_centroids_are_fitted_to(rebuilt, sources):
    assert await (await rebuilt(sources)).store.centroids("default").read() is None


async def test_no_centroids_are_fitted_to_what_a_removal_has_yet_to_take(rebuilt, remember, store):
    await remember(*SOLVED, time=5)
    await store.heads.raise_floor("default", 6)
    assert await (await rebuilt([])).store.centroids("default").read() is None


async def test_a_rebuild_routes_a_memory_that_has_grown_large(workers, client, monkeypatch):
    async def fit_and_tidy(*arguments):
        """As a worker does that starts just then."""
        await centroid_fitting.fit_centroids(*arguments)
        await (await client.memory()).generations.tidy()

    monkeypatch.setattr("hippostream.operations.rebuild.fit_centroids", fit_and_tidy)
    workers.stream()
    await asyncio.gather(*(client.remember(Trajectory(**each)) for each in SOLVED))
    await client.rebuild()
    view = await live_view(await client.memory())
    topics = [{id_.partition("-")[0] for id_ in ids} for ids in await layout(view)]
    assert sorted(map(sorted, topics)) == [[topic] for topic in sorted(TOPICS)]
