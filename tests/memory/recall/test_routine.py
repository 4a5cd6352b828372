"""Routine buries nothing: neither many alike runs, nor a preamble that all problems share."""

import pytest

from hippostream.memory.model.changes import Tombstone
from hippostream.operations.doctor.recall_checks import buried
from tests.support.memory import APPLES, LIKE_APPLES, records

PREAMBLE = " ".join(
    f"Rule {n}: the clerk is polite, and checks every form twice." for n in range(30)
)
TASKS = {
    "crane": ("The crane on the north quay is stuck.", "Our quayside hoist will not move."),
    "lamp": ("The lighthouse lamp is out.", "The beacon gives no light."),
    "fee": ("What does a berth cost for a night?", "How much is overnight mooring?"),
}


def order(n):
    return {"id": n, "problem": f"Where is order {500_001 + n}?", "steps": ["Look it up."]}


async def sizes(store):
    shard = store.keys.shard("default", 0)
    return await store.sizes([[shard.vectors, shard.crowd]])


async def test_routine_is_kept_apart_in_the_index_and_is_still_found(remember, recall, store):
    await remember(APPLES, *map(order, range(100)))
    sparse, crowd = await sizes(store)
    assert (sparse < 10, sparse + crowd) == (True, 102)
    assert (await recall.examples("default", LIKE_APPLES, 1))[0].source.id == "apples"
    assert (await recall.examples("default", order(77)["problem"], 1))[0].source.id == "77"
    assert (await buried(store, ["default"]))[1] == []


async def test_when_those_that_stand_for_a_crowd_go_others_take_their_place(
    remember, indexer, store
):
    await remember(*map(order, range(12)))
    await indexer.index(
        [Tombstone(tenant="default", logged_at=2, source_id=n, time=2) for n in range(8)]
    )
    assert await sizes(store) == [3, 1]
    assert len((await records(store))[0]["steps"]) == 4


@pytest.mark.parametrize(
    "form", ["{preamble}\n\n{task}", "{preamble} {task}", "{task}\n{preamble}"], ids=repr
)
async def test_problems_that_share_a_preamble_are_told_apart(remember, recall, form):
    def put(task):
        return form.format(preamble=PREAMBLE, task=task)

    await remember(
        *({"id": id_, "problem": put(t), "steps": [id_]} for id_, (t, _) in TASKS.items())
    )
    for id_, (task, reworded) in TASKS.items():
        best, *others = await recall.examples("default", put(reworded), 3)
        assert best.source.id == id_
        assert all(each.similarity < 0.5 for each in others)
        assert (await recall.steps("default", task, 1))[0].source.id == id_
