"""Forgetting a person takes out all that they had, and nobody else's."""

import asyncio
import random
import threading

import pytest

from hippostream import Problem, Retraction
from hippostream.memory.model.changes import change_of
from hippostream.memory.store.snapshot import snapshot
from hippostream.memory.write.writer import Writer
from hippostream.schemas.inputs import pseudonym_of
from tests.support.changes import (
    facts,
    forgetting,
    keys_holding,
    learned,
    ruling,
    tombstone,
    verdict,
)
from tests.support.memory import APPLES, CIRCLE, arrival, open_memory
from tests.support.samples.agents import run
from tests.support.waiting import eventually

ILSE = "ilse_okoro_5531"
HER_RUN = f"{ILSE}/1"


@pytest.mark.parametrize("seed", range(4))
async def test_no_id_of_theirs_is_left_in_any_order(writer, store, holding, seed):
    hers = {"owner": pseudonym_of("default", ILSE), "answer": "a1", "lesson": f"learned:{ILSE}"}
    changes = [
        arrival(CIRCLE),
        run(HER_RUN, time=1, data_subject=ILSE),
        ruling(HER_RUN, True, 2),
        verdict(HER_RUN, True, ["i"], 2),
        verdict(f"{ILSE}?", False, ["i"], 2, **hers),
        verdict("another's", True, ["i"], 2),
        learned(f"from {ILSE}", HER_RUN, "circle"),
        arrival({"id": f"{ILSE}.md", "text": "She lives in Leith."}, data_subject=ILSE),
        tombstone(f"{ILSE}.md", 2),
        forgetting(ILSE, 4),
        run(HER_RUN, time=5, data_subject=ILSE),  # it goes on, or is imported again
    ]
    for change in random.Random(seed).sample(changes, len(changes)):
        await writer.apply([change])
    assert await holding(ILSE) == []
    assert not any(ILSE.encode() in fact for fact in await facts(store))
    stats = await store.stats("default")
    assert (stats.trajectories, stats.documents, stats.verdicts) == (1, 0, 1)


async def test_a_forgotten_id_comes_back_only_with_a_later_explicit_time(writer, store):
    await writer.apply([arrival(APPLES, data_subject=ILSE), forgetting(ILSE, 2)])
    again = [arrival(APPLES, 3), arrival(CIRCLE, 3, id="apples", updated_at=3)]
    assert await writer.apply(again) == ["retracted", "indexed"]
    assert (await store.source("default", "apples")).problem == CIRCLE["problem"]


@pytest.mark.parametrize("order", [1, -1])
async def test_an_export_keeps_a_forgotten_id_out_without_spelling_it(
    writer, store, database, settings, order
):
    await writer.apply([run(HER_RUN, data_subject=ILSE), forgetting(ILSE, 2)])
    elsewhere = settings.model_copy(update={"namespace": f"{settings.namespace}-2", "shards": 3})
    copy = Writer(*await open_memory(database, elsewhere))
    for changes in [[change async for change in snapshot(store)], [run(HER_RUN, time=3)]][::order]:
        await copy.apply(changes)
    assert await keys_holding(database.redis, elsewhere.namespace, ILSE) == []


@pytest.mark.parametrize("seed", range(4))
async def test_what_was_on_its_way_stays_out_and_what_comes_later_goes_in(writer, store, seed):
    changes = [
        run("before", time=1, data_subject=ILSE),
        arrival(APPLES, 2, id="postdated", updated_at=10**12, data_subject=ILSE),
        run("another's", time=2, data_subject="bram"),
        forgetting(ILSE, 3),
        run("under way", time=4, data_subject=ILSE, begun_at=2),
        arrival(CIRCLE, 4, id="backdated", updated_at=2, data_subject=ILSE),
        run("after", time=5, data_subject=ILSE, begun_at=4),
    ]
    for change in random.Random(seed).sample(changes, len(changes)):
        await writer.apply([change])
    ids = ["before", "postdated", "under way", "backdated", "another's", "after"]
    assert [id_ for id_ in ids if await store.source("default", id_)] == ids[4:]


async def test_a_problem_in_hand_is_answered_and_not_kept(workers, client, llm):
    forgotten = threading.Event()
    llm.reply = lambda _: forgotten.wait(60) and "The answer is 42."
    workers.stream()
    workers.query()
    asking = asyncio.create_task(client.ask(Problem(id="p", problem="Who?", data_subject=ILSE)))
    await eventually(lambda: llm.requests)
    await client.forget(ILSE)
    forgotten.set()
    assert (await asking).answer == "42"
    assert await client.answer("p") is None


def test_with_a_source_it_retracts_only_that():
    assert change_of(Retraction(source_id="a", data_subject=ILSE), 1).source_id == "a"
