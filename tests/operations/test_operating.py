"""`doctor`, `dead-letters`, and a Redis that has lost data."""

import json

import pytest

from hippostream import Client, Outage, Trajectory
from hippostream.kafka.topics import ensure_topics
from hippostream.operations.doctor.checks import examine
from hippostream.stack.ports import free_ports
from hippostream.stack.servers import redis_server
from tests.support.kafka import Kafka
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES
from tests.support.samples.history import empty_redis
from tests.support.servers.scripted_llm import Fault
from tests.support.waiting import eventually


async def findings(settings, **changes):
    found = examine(settings.model_copy(update=changes))
    return {each.check: f"{each.status}: {each.message}" async for each in found}


async def test_dead_letters_are_listed_and_published_again_with_their_times(
    workers, kafka, client, run
):
    async def printed(*arguments):
        return (await run("dead-letters", *arguments)).stdout

    workers.stream(max_sources=1)
    await client.remember(Trajectory(**APPLES))
    kafka.send("trajectories", CIRCLE, timestamp=1234, key="k", headers=[("own", b"h")])
    kafka.send("documents", b"\x1b[2Jnot JSON")
    await kafka.records("dead-letters", 2)
    assert "\\x1b[2Jnot JSON" in await printed()
    [letter] = json.loads(await printed("--code", "quota_exceeded", "--json"))["dead_letters"]
    assert letter["event_id"] == "circle"
    assert letter["tenant"] == "default"

    await workers.stop()
    workers.stream()
    assert await printed("--republish", letter["origin"]) == "Published 1 again.\n"
    await eventually(lambda: client.source("circle"))
    copies = [r for r in await kafka.records("trajectories", 3) if r.key() == b"k"]
    assert [(r.timestamp()[1], r.headers()) for r in copies] == [(1234, [("own", b"h")])] * 2
    assert await client.republish(code="quota_exceeded") == {"republished": 0, "skipped": 0}
    assert [letter.code for letter in await client.dead_letters()] == ["invalid_json"]


# A reader that Kafka keeps waiting goes on without knowing what was acknowledged.
@pytest.mark.timings(acknowledged_wait=600)
async def test_a_redis_that_has_lost_data_is_not_served_as_if_whole(workers, client, settings):
    workers.stream()
    await client.remember(Trajectory(**APPLES))
    await workers.stop()
    await empty_redis(client)

    workers.query()
    async with Client(settings) as later:
        with pytest.raises(Outage, match="behind the log"):
            await later.recall(LIKE_APPLES)
        assert (await later.stats()).missing == 1
        assert (await findings(settings))["memory"].startswith("failed")
        answer = await later.ask(LIKE_APPLES)
        assert answer.warnings == ["the memory is being caught up, so a recall was skipped"]

        async def is_whole():
            return not (await later.stats()).missing

        workers.stream()
        await eventually(is_whole)
        assert (await later.ask(LIKE_APPLES)).recalled


async def test_the_doctor_says_how_to_mend_each_fault(settings, llm, tmp_path):
    [port] = free_ports(1)
    away = {"kafka": f"127.0.0.1:{port}", "redis": f"redis://127.0.0.1:{port}"}
    found = await findings(
        settings, **away, embedder=str(tmp_path), llm_url=f"http://127.0.0.1:{port}"
    )
    for check, setting in {
        "kafka": "KAFKA",
        "redis": "REDIS",
        "embedder": "EMBEDDER",
        "llm": "LLM_URL",
    }.items():
        assert found[check].split(":")[0] == "failed"
        assert f"HIPPOSTREAM_{setting}" in found[check]
    assert found["topics"].startswith("skipped")

    llm.reply = lambda _: Fault(401)
    async with redis_server(tmp_path, port, {"appendonly": "no"}):
        found = await findings(settings, redis=away["redis"])
    assert "appendonly yes" in found["persistence"]
    assert "hippostream topics" in found["topics"]
    assert "HIPPOSTREAM_LLM_API_KEY" in found["llm"]

    Kafka(settings).create("documents", 1, {"retention.ms": "1000"})
    await ensure_topics(settings)
    found = await findings(settings)
    assert f"retention.ms=-1 on {settings.namespace}.documents" in found["topics"]
    assert "Start `hippostream stream-worker` and `hippostream query-worker`" in found["workers"]


async def test_a_language_that_the_embedder_cannot_read_is_named_with_one_that_can(
    workers, client, settings, run, tmp_path
):
    workers.stream()
    (file := tmp_path / "notes.jsonl").write_text(
        '{"text": "码头的起重机坏了"}\n{"text": "渡轮停航了"}\n'
    )
    imported = await run("import", str(file))
    assert (imported.stdout + imported.stderr).count("cannot read Chinese") == 1
    found = await findings(settings)
    assert found["languages"].startswith("warning: 2 of 2 sampled sources")
    assert "multilingual" in found["languages"]
    assert found["index"].startswith("ok")
