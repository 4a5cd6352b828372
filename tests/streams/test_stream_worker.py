import asyncio
import json
import threading

import pytest
from mode.threads import WorkerThread

from hippostream import Trajectory
from hippostream.kafka.records import Record
from hippostream.memory.write.indexer import Indexer
from hippostream.runtime.parsing import parse_all
from hippostream.schemas import Topics
from hippostream.streams.worker import run_stream_worker
from tests.support.memory import APPLES, CIRCLE
from tests.support.samples.documents import DIRECTOR, FILM, QUESTION
from tests.support.waiting import eventually


@pytest.fixture
def committed(kafka, settings, store):
    topics = Topics(settings.namespace)
    return lambda: kafka.committed(topics.stream_group(topics.trajectories))


async def test_a_trajectory_gets_its_receipt_and_can_be_recalled(workers, kafka, client):
    workers.stream()
    kafka.send("trajectories", APPLES, partition=1, headers={"traceparent": "00-ab"})
    [record] = await kafka.records("receipts", 1)
    assert json.loads(record.value()) == {
        "event_id": "apples",
        "tenant": "default",
        "kind": "trajectory",
        "status": "indexed",
        "error": None,
        "warnings": [],
        "masked": {},
        "topic": kafka.topic("trajectories"),
        "partition": 1,
        "offset": 0,
    }
    assert record.headers() == [("traceparent", b"00-ab")]
    assert (await client.remember(Trajectory(**APPLES))).status == "duplicate"
    assert (await client.recall("apples", limit=1))[0].source_id == "apples"


async def test_bad_records_are_refused_by_name_and_the_next_is_processed(workers, kafka, committed):
    oversized = json.dumps({**APPLES, "solution": "x" * 2_000_000}).encode()
    bad = [b'{"problem": ', None, b'{"id": 7, "tenant": "t", "solution": "s"}', b"\xff", oversized]
    kafka.send("trajectories", *bad, CIRCLE, key=b"\xfe", partition=0, headers={"mine": "kept"})
    workers.stream()

    receipts = sorted(await kafka.events("receipts", 6), key=lambda receipt: receipt["offset"])
    assert [r["status"] for r in receipts] == ["rejected"] * 5 + ["indexed"]
    assert [(r["event_id"], r["tenant"], r["error"]["code"]) for r in receipts[:5]] == [
        (None, None, "invalid_json"),
        (None, None, "empty_record"),
        ("7", "t", "invalid_event"),
        (None, None, "invalid_json"),
        ("apples", "default", "too_large"),
    ]
    letters = await kafka.records("dead-letters", 5)
    letters.sort(key=lambda letter: dict(letter.headers())["hippostream.offset"])
    assert [(letter.key(), letter.value()) for letter in letters] == [(b"\xfe", v) for v in bad]
    headers = dict(letters[2].headers())
    assert headers["hippostream.message"] == b"problem is required"
    assert headers["hippostream.offset"] == b"2"
    assert headers["mine"] == b"kept"
    await workers.stop()
    assert await committed() == 6


async def test_a_record_with_neither_key_nor_value_is_dead_lettered_unchanged(workers, kafka):
    workers.stream()
    kafka.send("trajectories", None)
    [letter] = await kafka.records("dead-letters", 1)
    assert (letter.key(), letter.value()) == (None, None)


@pytest.mark.parametrize("topic", ["trajectories", "documents", "problems"])
async def test_a_record_that_unpacks_past_every_limit_stalls_nothing(workers, kafka, topic):
    huge = "x" * 9_000_000
    kafka.send(topic, {**APPLES, "metadata": {"a": huge}}, codec="gzip")
    kafka.send(topic, {"id": "b"}, codec="gzip", headers={"kafka_correlationId": huge})
    workers.query() if topic == "problems" else workers.stream()
    assert {r["event_id"] for r in await kafka.events("receipts", 2)} == {"apples", "b"}
    for letter in await kafka.records("dead-letters", 2):
        assert int(dict(letter.headers())["hippostream.omitted_bytes"]) > len(huge)
    if topic == "problems":
        assert {answer["status"] for answer in await kafka.events("answers", 2)} == {"failed"}


async def test_an_aborted_transaction_is_not_remembered(workers, kafka, committed, client):
    producer = kafka.producer(**{"transactional.id": kafka.topic("writer")})
    producer.init_transactions()
    for event, end in ((APPLES, producer.abort_transaction), (CIRCLE, producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(kafka.topic("trajectories"), json.dumps(event), partition=0)
        producer.flush()
        end()
    workers.stream()
    assert [receipt["event_id"] for receipt in await kafka.events("receipts", 1)] == ["circle"]
    await workers.stop()
    assert (await client.stats()).trajectories == 1
    assert await committed() == 3


async def test_a_first_worker_begins_where_a_trimmed_partition_does(workers, kafka):
    kafka.send("trajectories", APPLES, CIRCLE, partition=0)
    kafka.trim(kafka.topic("trajectories"), 0, 1)
    workers.stream()
    assert [receipt["event_id"] for receipt in await kafka.events("receipts", 1)] == ["circle"]


async def test_a_full_redis_is_waited_out_with_nothing_acked(
    workers, kafka, database, committed, caplog
):
    workers.stream()
    await database.redis.config_set("maxmemory", 1)
    try:
        kafka.send("trajectories", APPLES)
        await eventually(lambda: "is full" in caplog.text)
        await asyncio.sleep(1.5)  # a commit would have come by now
        assert await committed() == 0
        assert kafka.seen("receipts") == []
    finally:
        await database.redis.config_set("maxmemory", 0)
    assert (await kafka.events("receipts", 1))[0]["status"] == "indexed"


async def test_a_bug_ends_the_worker_without_an_ack(settings, kafka, committed, monkeypatch):
    async def broken(*_):
        raise ZeroDivisionError

    monkeypatch.setattr(Indexer, "index", broken)
    kafka.send("trajectories", APPLES)
    with pytest.raises(ZeroDivisionError):
        await run_stream_worker(settings)
    assert await committed() == 0


async def test_a_worker_that_is_stopped_while_it_starts_leaves_no_consumer_behind(workers):
    def consumers():
        return [t for t in threading.enumerate() if isinstance(t, WorkerThread) and t not in older]

    older = threading.enumerate()
    workers.stream()
    await eventually(consumers)
    await workers.stop()
    await eventually(lambda: not consumers())


async def test_documents_get_receipts_and_dead_letters_and_can_be_recalled(workers, kafka, client):
    with_a_bad_triple = {
        **DIRECTOR,
        "triples": [["Mirela Dovance", "kept", "bees"], ["two", "parts"]],
    }
    kafka.send(
        "documents", {"id": "bad", "title": "No text"}, with_a_bad_triple, FILM, FILM, partition=0
    )
    workers.stream()

    receipts = sorted(await kafka.events("receipts", 4), key=lambda receipt: receipt["offset"])
    assert [r["status"] for r in receipts] == ["rejected", "indexed", "indexed", "duplicate"]
    assert {r["kind"] for r in receipts} == {"document"}
    assert receipts[0]["error"]["message"] == "text is required"
    assert "the first at index 1" in receipts[1]["warnings"][0]
    assert len(await kafka.records("dead-letters", 1)) == 1
    assert [item.source_id for item in await client.recall(QUESTION)] == ["film", "director"]
    assert await client.recall(QUESTION, kind="step") == []


async def test_a_timestamp_in_another_unit_is_refused(memory):
    topics = Topics("any")
    record = Record(topics.trajectories, 0, 0, 2 * 10**15, None, json.dumps(APPLES).encode(), ())
    accepted, [refused] = parse_all(topics, memory, [record])
    assert accepted == []
    assert "milliseconds" in str(refused.refusal)
