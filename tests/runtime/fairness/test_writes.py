"""A stream worker whose tenant `bulk` has a backlog, and is held up for as long as a test likes."""

import asyncio

import pytest

from hippostream import Document, Trajectory
from hippostream.bookkeeping.out_of_order import OutOfOrderStore
from hippostream.memory import Memory
from hippostream.memory.write.writer import Writer
from hippostream.runtime.fairness import backlog
from hippostream.schemas import Topics
from tests.support.memory import APPLES, CIRCLE
from tests.support.samples.history import empty_redis
from tests.support.waiting import eventually

BULK = {"id": "same", "tenant": "bulk", "problem": "What is 1 + 1?", "solution": "It is 2."}


@pytest.fixture
def gate(monkeypatch):
    gate, apply = asyncio.Event(), Writer.apply

    async def held_up(self, changes):
        if any(
            each.tenant == "bulk" or getattr(each, "source_id", "") == "large" for each in changes
        ):
            await gate.wait()
        return await apply(self, changes)

    monkeypatch.setattr(Writer, "apply", held_up)
    yield gate
    gate.set()


@pytest.fixture
def committed(kafka, settings):
    topics = Topics(settings.namespace)
    return lambda: kafka.committed(topics.stream_group(topics.trajectories))


@pytest.fixture
async def ahead(workers, kafka, gate):
    """One trajectory has its receipt, and the records before it have none."""
    kafka.send("trajectories", *[BULK] * 20, APPLES, partition=0)
    workers.stream()
    await kafka.records("receipts", 1)


async def test_a_write_passes_7000_events_in_its_partition_and_no_commit_does(
    workers, kafka, gate, committed, memory
):
    kafka.send("trajectories", *[BULK] * 7000, APPLES, partition=0)
    workers.stream()
    assert [each["event_id"] for each in await kafka.events("receipts", 1)] == ["apples"]
    await asyncio.sleep(1.5)  # a commit would have come by now
    assert await committed() == 0
    assert not any((await memory.generations.applied()).values())


async def test_records_that_were_not_held_are_read_again_and_served_once_in_order(
    workers, kafka, gate, committed, memory, monkeypatch
):
    monkeypatch.setattr(backlog, "_BYTES_HELD_A_LINE", 2000)
    monkeypatch.setattr(backlog, "MOST_READ_AHEAD", 300)
    gate.set()
    for partition in (0, 1):
        events = [BULK | {"id": n, "tenant": "ab"[n % 2]} for n in range(300)]
        kafka.send("trajectories", *events, partition=partition, key=b"k")
    workers.stream()
    receipts = await kafka.events("receipts", 600)
    await workers.stop()
    assert len({(each["partition"], each["offset"]) for each in receipts}) == len(receipts) == 600
    assert sum(each["status"] == "indexed" for each in receipts) == 300
    assert await committed() == 600
    assert sum((await memory.generations.applied()).values()) == 600


async def test_a_large_document_holds_up_no_other_of_its_own_sender(workers, client, gate):
    workers.stream()
    large = asyncio.create_task(client.remember(Document(id="large", text="Word. " * 150_000)))
    await eventually(lambda: gate._waiters)
    assert (await client.remember(Document(text="Ann keeps bees."))).status == "indexed"
    assert not large.done()
    large.cancel()


@pytest.mark.usefixtures("ahead")
async def test_a_write_that_went_ahead_comes_back_when_redis_has_lost_it(client, kafka):
    await empty_redis(client)
    await eventually(lambda: client.source("apples"))
    assert len(kafka.seen("receipts")) == 1


@pytest.mark.usefixtures("ahead")
async def test_a_write_that_went_ahead_reaches_a_rebuilt_memory(client):
    await client.rebuild()
    await client.remember(Trajectory(**CIRCLE))
    assert await client.source("apples")


@pytest.mark.usefixtures("ahead")
@pytest.mark.timings(drain=0.1)
async def test_a_rebuild_keeps_a_write_that_went_ahead_although_its_worker_has_gone(
    workers, client
):
    await workers.stop()
    await client.rebuild()
    assert await client.source("apples")


@pytest.mark.usefixtures("ahead")
async def test_a_write_is_listed_as_ahead_only_until_the_backlog_has_ended(
    kafka, gate, database, settings
):
    listed = OutOfOrderStore(database, settings.namespace)
    assert await listed.read() == [(kafka.topic("trajectories"), 0, 20)]
    gate.set()
    await kafka.records("receipts", 21)
    assert await listed.read() == []


async def test_a_write_whose_reply_is_slow_reaches_a_memory_that_is_rebuilt_meanwhile(
    workers, client, monkeypatch
):
    replied, apply = asyncio.Event(), Memory.apply

    async def with_a_slow_reply(self, changes, stretches):
        statuses = await apply(self, changes, stretches)
        if any(each.tenant == "bulk" for each in changes):
            await replied.wait()
        return statuses

    monkeypatch.setattr(Memory, "apply", with_a_slow_reply)
    workers.stream()
    slow = asyncio.create_task(client.remember(Trajectory(**BULK)))
    await eventually(lambda: replied._waiters)
    await client.rebuild()
    await client.remember(Trajectory(**CIRCLE))
    replied.set()
    await slow
    assert await client.source("same", tenant="bulk")


@pytest.mark.timings(drain=0.1)
async def test_a_backlog_is_served_whole_when_a_second_worker_joins(
    ahead, workers, kafka, gate, settings, committed
):
    async def has_committed_all():
        return await committed() == 21

    workers.stream()
    group = Topics(settings.namespace).stream_group(kafka.topic("trajectories"))
    await eventually(lambda: kafka.members(group) == [1, 1])
    gate.set()
    await eventually(has_committed_all)
    await eventually(lambda: len({each["offset"] for each in kafka.seen_events("receipts")}) == 21)


async def test_a_write_that_passes_its_tenants_batch_does_not_take_that_batchs_room(
    workers, client, gate
):
    workers.stream(max_sources=1)
    await client.publish(Document(id="large", text="Ann keeps bees."))
    await eventually(lambda: gate._waiters)
    assert (await client.remember(Document(text="Bo keeps goats."))).error.code == "quota_exceeded"
    gate.set()


async def test_a_record_that_kafka_deletes_before_its_turn_is_refused(
    workers, kafka, gate, monkeypatch, caplog
):
    monkeypatch.setattr(backlog, "_BYTES_HELD_A_LINE", 0)
    kafka.send("trajectories", *[BULK] * 300, APPLES, partition=0)
    workers.stream()
    await eventually(lambda: gate._waiters and kafka.seen("receipts"))
    kafka.trim(kafka.topic("trajectories"), 0, 301)
    gate.set()
    receipts = await kafka.events("receipts", 301)
    assert [each["status"] for each in receipts if each["offset"] == 299] == ["rejected"]
    assert "before their turn came" in caplog.text


@pytest.mark.usefixtures("ahead")
async def test_a_live_write_does_not_wait_for_a_rebuild_to_take_in_what_went_ahead(
    client, gate, monkeypatch
):
    apply, reached = Writer.apply, asyncio.Event()

    async def slow_on_apples(self, changes):
        if any(getattr(each, "source_id", "") == "apples" for each in changes):
            reached.set()
            await gate.wait()
        return await apply(self, changes)

    monkeypatch.setattr(Writer, "apply", slow_on_apples)
    rebuilding = asyncio.create_task(client.rebuild())
    await reached.wait()
    assert (await client.remember(Trajectory(**CIRCLE))).status == "indexed"
    gate.set()
    await rebuilding
    assert (await client.stats()).trajectories == 2
