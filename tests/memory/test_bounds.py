from hippostream import Document, Problem, Trajectory
from hippostream.database.keys import SideKeys
from hippostream.schemas.fields import now_ms
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES
from tests.support.samples.documents import FILM
from tests.support.waiting import eventually


async def test_a_source_past_the_age_limit_is_pruned_and_stays_out_of_a_rebuild(workers, client):
    async def is_pruned():
        return not await client.source("apples") and not await client.source("film")

    workers.stream(max_age_s=10)
    await client.remember(Trajectory(**APPLES, updated_at=1000))
    await client.remember(Document(**FILM, updated_at=1000))
    await client.remember(Trajectory(**CIRCLE, updated_at=now_ms() + 10**7))
    await eventually(is_pruned)
    await workers.stop()
    await client.rebuild()
    assert await is_pruned()
    assert await client.source("circle")

    workers.stream()
    assert (await client.remember(Trajectory(**APPLES))).status == "indexed"


async def test_past_the_quota_only_new_sources_are_refused_and_a_rebuild_agrees(
    workers, client, kafka
):
    kafka.send("trajectories", APPLES, {**APPLES, "answer": "three"}, CIRCLE, partition=0)
    workers.stream(max_sources=1)
    receipts = sorted(await kafka.events("receipts", 3), key=lambda receipt: receipt["offset"])
    assert [receipt["status"] == "rejected" for receipt in receipts] == [False, False, True]
    assert receipts[2]["error"]["code"] == "quota_exceeded"
    assert len(await kafka.records("dead-letters", 1)) == 1
    assert (await client.remember(Trajectory(**CIRCLE, tenant="acme"))).status == "indexed"

    await client.retract("apples")
    assert (await client.remember(Document(**FILM))).status == "indexed"
    await workers.stop()
    redis = (await client.memory()).database.redis
    await redis.delete(*await redis.keys(f"{client.settings.namespace}:*"))
    await client.rebuild()
    stats = await client.stats()
    assert (stats.trajectories, stats.documents) == (0, 1)


async def test_an_answer_and_its_citations_expire(workers, client, database, settings):
    workers.stream()
    workers.query(answer_ttl_s=500)
    await client.remember(Trajectory(**APPLES))
    await client.ask(Problem(id="p", problem=LIKE_APPLES))
    keys = SideKeys(settings.namespace, "default")
    for key in (keys.answer("p"), keys.citing("apples")):
        assert 0 < await database.redis.ttl(key) <= 500


async def test_past_the_limit_only_a_new_rule_is_refused_and_a_rebuild_agrees(
    workers, client, kafka, monkeypatch
):
    monkeypatch.setattr("hippostream.runtime.quota.MAX_RULES", 1)
    rules = [{"id": "a", "text": "A."}, {"id": "b", "text": "B."}, {"id": "a", "text": "C."}]
    kafka.send("lessons", *rules, {"tenant": "acme", "text": "D."}, partition=0)
    workers.stream()
    receipts = sorted(await kafka.events("receipts", 4), key=lambda receipt: receipt["offset"])
    assert [each["status"] == "rejected" for each in receipts] == [False, True, False, False]
    assert "2,000 rules" in receipts[1]["error"]["message"]
    await client.rebuild()
    assert [each.id for each in (await client.lessons()).lessons] == ["a"]
