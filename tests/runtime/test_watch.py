"""Workers whose topics change under them, or that stand still."""

import asyncio
from contextlib import suppress

import pytest
from confluent_kafka import KafkaException

from hippostream import Trajectory
from hippostream.errors import HippostreamError
from hippostream.runtime import watch
from hippostream.streams.worker import run_stream_worker
from hippostream.workers.problems import ProblemHandler
from hippostream.workers.worker import run_query_worker
from tests.support.memory import APPLES, CIRCLE
from tests.support.waiting import eventually

pytestmark = pytest.mark.timings(watch_interval=0.2)


@pytest.fixture
def informed(monkeypatch):
    """The watches that have seen a trajectory in the log."""
    watches, check = set(), watch.Watch._check

    async def noted(self, readings):
        await check(self, readings)
        if any(end for (topic, _), end in self._ends.items() if "trajectories" in topic):
            watches.add(self)

    monkeypatch.setattr(watch.Watch, "_check", noted)
    return watches


@pytest.fixture
async def running(settings, kafka, informed):
    tasks = [asyncio.create_task(run(settings)) for run in (run_stream_worker, run_query_worker)]
    yield tasks
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


@pytest.mark.parametrize("is_made_anew", [False, True])
async def test_a_deleted_topic_ends_the_workers_which_say_what_is_lost(
    running, informed, settings, kafka, client, workers, caplog, is_made_anew
):
    kafka.send("trajectories", APPLES, APPLES, partition=0)
    await kafka.records("receipts", 2)
    await eventually(lambda: len(informed) == 2)
    kafka.delete("trajectories")
    if is_made_anew:
        with suppress(KafkaException):  # the broker may have been quicker
            kafka.create("trajectories", settings.partitions)
    await eventually(lambda: all(worker.done() for worker in running))
    for worker in running:
        with pytest.raises(HippostreamError, match=r"trajectories.*can no longer be rebuilt"):
            worker.result()

    workers.stream()
    assert (await client.remember(Trajectory(**CIRCLE))).status == "indexed"
    assert "can no longer be rebuilt" in caplog.text


@pytest.mark.timings(metadata_age=1)
async def test_partitions_that_are_added_are_read(workers, kafka, client):
    workers.stream()
    workers.query()
    await asyncio.gather(client.remember(Trajectory(**CIRCLE)), client.ask("What is 6 * 7?"))
    for topic in ("trajectories", "problems"):
        kafka.grow(topic, 3)
        kafka.send(topic, APPLES, partition=2)
    # The rebalance may deliver the earlier events again.
    await eventually(lambda: "apples" in [r["event_id"] for r in kafka.seen_events("receipts")])
    await eventually(lambda: "apples" in [a["problem_id"] for a in kafka.seen_events("answers")])


@pytest.mark.timings(unread_patience=1)
async def test_a_worker_that_does_not_read_its_records_says_so(workers, kafka, caplog, monkeypatch):
    monkeypatch.setattr("hippostream.streams.driver.LedgerConsumer._getmany", _nothing)
    kafka.send("documents", {"text": "Ann keeps bees."}, partition=1)
    workers.stream()
    await eventually(lambda: "documents:1, and this worker has made no progress" in caplog.text)


@pytest.mark.timings(work_patience=1)
async def test_a_worker_whose_work_hangs_says_so(workers, kafka, caplog, monkeypatch):
    released = asyncio.Event()
    monkeypatch.setattr(ProblemHandler, "handle", lambda *_: released.wait())
    kafka.send("problems", APPLES)
    workers.query()
    await eventually(lambda: "has made no progress" in caplog.text)
    released.set()


@pytest.mark.timings(unread_patience=0)
async def test_a_transactions_marker_is_no_standstill(workers, kafka, caplog, monkeypatch):
    producer = kafka.producer(**{"transactional.id": kafka.topic("writer")})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(kafka.topic("problems"), b"{}", partition=0)
    producer.flush()
    producer.abort_transaction()
    looks, look = [], watch.Watch._require_no_record

    async def counted(*arguments):
        await look(*arguments)
        looks.append(1)

    monkeypatch.setattr(watch.Watch, "_require_no_record", counted)
    workers.query()
    await eventually(lambda: looks)
    assert "no progress" not in caplog.text


async def _nothing(*_, **__):
    return await asyncio.sleep(0.1, {})
