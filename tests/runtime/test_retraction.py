import asyncio
import json
import threading

import pytest

from hippostream import Document, Feedback, Problem, Retraction, Trajectory
from hippostream.database.connections import RedisCall
from hippostream.database.keys import SideKeys
from hippostream.memory.store.store import Stats
from hippostream.schemas.fields import now_ms
from tests.support.changes import facts, learned, pardon, removal, tombstone, verdict
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES, arrival, records
from tests.support.samples.documents import DIRECTOR, FILM
from tests.support.waiting import eventually

SECRET = {
    **APPLES,
    "solution": "Ask Zorblatt about the apples. 3 stay.",
    "metadata": {"a": "Zorblatt"},
}
DOSSIER = {"id": "dossier", "title": "Zorblatt", "text": "Zorblatt Quenz met Mirela Dovance."}


@pytest.fixture
def held_embedder(recall, monkeypatch):
    """The first embedding waits until the test lets it go."""
    begun, released, embed = asyncio.Event(), asyncio.Event(), recall.embedder.embed

    async def slow(texts):
        if not begun.is_set():
            begun.set()
            await released.wait()
        return await embed(texts)

    monkeypatch.setattr(recall.embedder, "embed", slow)
    return begun, released


@pytest.mark.parametrize(
    "source", [SECRET, {**DOSSIER, "triples": [["Zorblatt", "met", "Mirela"]]}]
)
async def test_nothing_of_a_retracted_source_stays(writer, store, holding, source):
    await writer.apply([arrival(CIRCLE), arrival(DIRECTOR)])
    before = await records(store)
    await writer.apply([arrival(source)])
    assert await holding("zorblatt")
    assert await writer.apply([tombstone(source["id"])] * 2) == ["retracted"] * 2
    assert await holding("zorblatt") == []
    assert await records(store) == before


async def test_a_step_stays_while_another_source_has_it(writer, recall):
    await writer.apply([arrival(APPLES), arrival(APPLES, id="copy"), tombstone("apples")])
    assert [m.source.id for m in await recall.examples("default", LIKE_APPLES, 5)] == ["copy"]


async def test_only_a_later_explicit_time_brings_an_id_back(writer, store, embedded):
    again = [arrival(APPLES, 99), arrival(APPLES, 99, updated_at=5)]
    assert await writer.apply([tombstone("apples", 5), *again]) == ["retracted"] * 3
    assert embedded == []
    back = arrival(CIRCLE, id="apples", updated_at=6)
    statuses = await writer.apply([back, arrival(APPLES, 99), tombstone("apples", 5)])
    assert statuses == ["indexed", "retracted", "superseded"]
    assert (await store.source("default", "apples")).problem == CIRCLE["problem"]


@pytest.mark.parametrize("change", [tombstone("apples"), removal(5)])
async def test_a_retraction_holds_while_another_worker_is_indexing_the_source(
    writer, store, holding, held_embedder, change
):
    begun, released = held_embedder
    indexing = asyncio.create_task(writer.apply([arrival(SECRET)]))
    await begun.wait()
    await writer.apply([change])
    released.set()
    assert await indexing == ["retracted"]
    assert await holding("zorblatt") == []
    assert await store.stats("default") == Stats()


@pytest.mark.parametrize("order", [1, -1])
async def test_what_was_learned_from_a_retracted_source_goes_too_in_either_order(
    writer, store, order
):
    family = [learned("child", "apples"), learned("grandchild", "child", "circle")]
    await writer.apply([arrival(APPLES), arrival(CIRCLE), learned("cousin", "circle")])
    await writer.apply([*family, tombstone("apples")][::order])
    assert (await records(store))[0]["sources"].keys() == {"circle", "cousin"}


async def test_a_removed_tenant_keeps_only_what_was_logged_later(writer, store, holding):
    old = [arrival(SECRET), arrival(DOSSIER), learned("zorblatt", "apples"), tombstone("circle", 2)]
    old += [verdict("zorblatt", False, ["zorblatt"], 3), pardon("zorblatt", 2)]
    other = arrival(APPLES, tenant="acme")
    await writer.apply([*old, other, arrival(FILM, 9), verdict("new", True, ["i"], 9), removal(5)])
    assert set(await writer.apply([*old, removal(5)])) == {"retracted"}
    assert await holding("zorblatt") == []
    assert await holding("dossier") == []
    assert await store.stats("default") == Stats(documents=1, passages=1, verdicts=1)
    assert await writer.apply([arrival(CIRCLE, 6), other]) == ["indexed", "duplicate"]
    assert len(await facts(store, "default")) == 4


async def test_answers_and_extractions_go_and_the_answer_is_made_again(
    workers, client, llm, holding
):
    workers.stream(extraction="llm")
    workers.query()
    llm.reply_in_turn('["Zorblatt Quenz"]', json.dumps([["Zorblatt Quenz", "met", "Mirela"]]))
    await client.remember(Document(**DOSSIER))
    await client.remember(Trajectory(**SECRET))
    llm.reply_in_turn("Zorblatt says so. The answer is 7.")
    problem = Problem(id="p", problem=LIKE_APPLES, expected_answer="7")
    assert (await client.ask(problem)).recalled
    await eventually(lambda: holding("learned:p:"))

    for source_id in ("apples", "dossier"):
        assert (await client.retract(source_id)).status == "retracted"
    await eventually(lambda: _nowhere(holding))
    assert [each.problem_id for each in await client.influenced("apples")] == ["p"]
    llm.reply_in_turn("The answer is 8.")
    again = await client.ask(problem)
    assert again.answer == "8"
    assert again.recalled == []


async def _nowhere(holding):
    return not await holding("zorblatt")


async def test_an_answer_in_the_making_does_not_keep_a_retracted_source(
    workers, client, llm, holding
):
    released = threading.Event()
    llm.reply = lambda _: released.wait(100) and "The answer is 7."
    workers.stream()
    workers.query()
    await client.remember(Trajectory(**SECRET))
    asking = asyncio.create_task(client.ask(LIKE_APPLES))
    await eventually(lambda: llm.requests)
    await client.retract("apples")
    released.set()
    assert (await asking).recalled == []
    assert await holding("zorblatt") == []


async def test_removing_a_tenant_takes_its_answers_and_lets_it_begin_again(
    workers, client, holding
):
    workers.stream()
    workers.query()
    await client.remember(Trajectory(**SECRET, tenant="acme"))
    await client.ask(Problem(id="zorblatt", problem=LIKE_APPLES, tenant="acme"))
    assert (await client.remove_tenant("acme")).status == "retracted"
    assert await holding("zorblatt") == []
    assert await holding("apples") == []
    assert (await client.remember(Trajectory(**SECRET, tenant="acme"))).status == "indexed"


async def test_a_full_redis_takes_retractions(workers, client, database, holding, caplog):
    workers.stream()
    await client.remember(Trajectory(**SECRET))
    await client.remember(Document(**DOSSIER, tenant="acme"))
    await database.redis.config_set("maxmemory", 1)
    try:
        waiting = asyncio.create_task(client.remember(Trajectory(**CIRCLE)))
        await eventually(lambda: "is full" in caplog.text)
        await client.retract("apples")
        await client.remove_tenant("acme")
        assert await holding("zorblatt") == []
    finally:
        await database.redis.config_set("maxmemory", 0)
    assert (await waiting).status == "indexed"


async def test_an_answer_in_the_making_is_not_kept_for_a_corrected_source(
    workers, client, llm, holding
):
    released = threading.Event()
    llm.reply = lambda _: released.wait(100) and "The answer is 7."
    workers.stream()
    workers.query()
    await client.remember(Trajectory(**SECRET))
    asking = asyncio.create_task(client.ask(LIKE_APPLES))
    await eventually(lambda: llm.requests)
    await client.retract(Retraction(source_id="apples", updated_at=1000))
    await client.remember(Trajectory(**APPLES, updated_at=2000))
    released.set()
    assert (await asking).recalled[0].text == "Tom gives Ann 5 apples."
    assert await holding("zorblatt") == []
    assert len(llm.requests) == 2


async def test_a_citation_lasts_as_long_as_its_answer_when_the_setting_is_lowered(
    database, settings
):
    key = SideKeys(settings.namespace, "default").citing("apples")
    for problem_id, now, ttl_s in (("old", 0, 700), ("expired", 0, 1), ("new", 600_000, 1)):
        await database.run([RedisCall("answers/cite", [key], [problem_id, now, ttl_s])])
    assert await database.redis.zrange(key, 0, -1) == ["new", "old"]


async def test_a_removal_that_is_handled_late_gives_back_what_was_logged_after_it(
    workers, client, kafka
):
    workers.stream()
    await client.remember(Trajectory(**APPLES))
    await client.retract("apples")
    await client.feedback(Feedback(problem_id="run", correct=True, used=["i"], updated_at=10**13))
    removed_at = now_ms()
    await asyncio.sleep(0.01)
    assert (await client.remember(Trajectory(**APPLES))).status == "retracted"
    await client.feedback(Feedback(problem_id="run", correct=False, used=["i"]))
    receipts = len(await kafka.records("receipts", 5))
    kafka.send("retractions", {"tenant": "default", "whole_tenant": True}, timestamp=removed_at)
    await kafka.records("receipts", receipts + 1)
    stats = await client.stats()
    assert (stats.trajectories, stats.verdicts) == (1, 1)
