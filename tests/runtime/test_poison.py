"""Bad events, each followed by a good one in the same partition."""

import asyncio
import json
import uuid

import numpy as np
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from hippostream import Problem, Trajectory
from hippostream.bookkeeping.workers import Bookkeeping
from hippostream.errors import Outage
from hippostream.kafka.records import Record
from hippostream.models.encoders import OnnxEncoder
from hippostream.outages import retry_outages
from hippostream.runtime.quarantine import Quarantine
from hippostream.schemas.limits import MAX_INPUT_RECORD_BYTES
from tests.faults.fragile import DEADLY
from tests.faults.load import TOPICS
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES
from tests.support.waiting import eventually

BAD = [
    b'{"problem": "\xff"}',
    b"\x00" * 9,
    b'{"metadata": ' + b'{"a": ' * 5000 + b"1" + b"}" * 5001,
    b'{"updated_at": 1' + b"0" * 5000 + b"}",
    b'{"problem": "a", "max_tokens": 1e308, "reward": "x", "correct": 1e308}',
    json.dumps({"id": "large", "problem": "x" * (MAX_INPUT_RECORD_BYTES - 200)}).encode(),
]
ODD = [
    "{a}",
    "}{",
    "a:b",
    "*",
    "'\"\\",
    "a\0b",
    " ",
    "[g]?",
    str(uuid.UUID(int=7)),
    "%2A",
    "é" * 512,
]


async def test_a_bad_event_is_refused_on_every_topic_and_the_next_is_handled(workers, kafka):
    workers.stream()
    workers.query()
    good = APPLES | {"text": "A fact.", "source_id": "x", "correct": True}
    for topic in TOPICS:
        kafka.send(topic, *BAD, good, partition=0)
    letters = await kafka.records("dead-letters", len(BAD) * len(TOPICS))
    assert sorted(letter.value() for letter in letters) == sorted(BAD * len(TOPICS))
    receipts = await kafka.events("receipts", len(letters) + 4)
    assert sum(receipt["status"] != "rejected" for receipt in receipts) == 4
    answers = await kafka.events("answers", 2)
    assert {a["problem_id"]: a["status"] for a in answers} == {
        "large": "failed",
        "apples": "answered",
    }


@pytest.mark.parametrize("codec", [None, "gzip"])
async def test_a_header_whose_name_is_not_utf_8_stops_nobody(
    workers, kafka, client, settings, monkeypatch, codec
):
    class Latin1(str):
        def encode(self, *_):
            return super().encode("latin-1")

    for module in ("producer", "message_accumulator"):  # the compiled one takes no such name
        builder = f"aiokafka.producer.{module}.DefaultRecordBatchBuilder"
        monkeypatch.setattr(builder, _DefaultRecordBatchBuilderPy)
    async with AIOKafkaProducer(
        bootstrap_servers=settings.kafka, compression_type=codec
    ) as producer:
        for topic in ("trajectories", "problems"):
            for name in ("before", Latin1("café"), "after"):
                event = json.dumps(APPLES | {"id": name}).encode()
                await producer.send(kafka.topic(topic), event, partition=0, headers=[(name, b"")])
    workers.stream()
    workers.query()
    assert len(await kafka.events("receipts", 3)) == 3
    assert len(await kafka.events("answers", 3)) == 3
    await client.rebuild()
    assert (await client.stats()).trajectories == 3


async def test_odd_tenants_and_ids_are_kept_apart(workers, client):
    workers.stream()
    workers.query()
    for name in ODD:
        own = {"tenant": name, "id": name.strip() or "blank"}
        await client.remember(Trajectory(**APPLES | own | {"answer": f"\0{name}"}))
        answer = await client.ask(Problem(problem=f"{LIKE_APPLES}\0", **own))
        assert [item.source_id for item in answer.recalled] == [own["id"]]
    await client.remove_tenant("*")
    sizes = {name: (await client.stats(tenant=name)).trajectories for name in ODD}
    assert sizes == dict.fromkeys(ODD, 1) | {"*": 0}
    assert await client.answer("a:b", tenant="a:b")


async def test_an_answer_that_no_topic_would_take_fails_by_name(workers, client, llm):
    workers.query()
    llm.reply = lambda _: {"choices": [{"message": {"content": "\x01" * 1_500_000}}]}
    assert (await client.ask(Problem(id="p", problem="Go on."))).error.code == "too_large"


@pytest.mark.parametrize("fault", [lambda v: v / 0, lambda v: v[9][9]], ids=["nan", "exception"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
async def test_a_text_that_the_embedder_fails_on_is_refused_alone(
    workers, kafka, client, monkeypatch, fault
):
    def encode(self, texts, usual=OnnxEncoder.__call__):
        return fault(np.zeros((1, 1))) if DEADLY in "".join(texts) else usual(self, texts)

    monkeypatch.setattr(OnnxEncoder, "__call__", encode)
    later = APPLES | {"solution": DEADLY, "updated_at": "2999-01-01T00:00:00Z"}
    kafka.send("trajectories", APPLES, later, CIRCLE, partition=0)
    kafka.send("documents", {"text": f"{DEADLY} is here."}, {"text": "Ann is."}, partition=0)
    workers.stream()
    workers.query()
    receipts = sorted(await kafka.events("receipts", 5), key=lambda r: (r["kind"], r["offset"]))
    outcomes = [r["error"]["code"] if r["error"] else r["status"] for r in receipts]
    assert outcomes == ["unembeddable", "indexed", "indexed", "unembeddable", "indexed"]
    await client.rebuild()
    assert (await client.source("apples")).steps[0] == "Tom gives Ann 5 apples."
    answer = await client.ask(f"Who is {DEADLY}?")
    assert answer.status == "answered"
    assert "the embedder failed" in answer.warnings[0]


async def test_an_event_that_kills_every_worker_is_refused_and_never_replayed(
    spawn, settings, kafka, client, indexer
):
    async def supervise(role, is_done):
        deaths = 0
        while True:
            worker = spawn(settings, role, module="tests.faults.fragile")
            await eventually(lambda worker=worker: worker.process.poll() or is_done())
            if is_done():
                return deaths
            deaths += 1

    def statuses(topic, name):
        return {each[name]: each["status"] for each in kafka.seen_events(topic)}

    deadly = {"id": "deadly", "problem": DEADLY, "solution": "Look away."}
    kafka.send("trajectories", APPLES, deadly, CIRCLE, partition=0)
    kafka.send("problems", APPLES, deadly, CIRCLE, partition=0)
    deaths = await asyncio.gather(
        supervise("stream-worker", lambda: "circle" in statuses("receipts", "event_id")),
        supervise("query-worker", lambda: len(statuses("answers", "problem_id")) == 3),
    )
    assert deaths == [4, 4]
    receipts = statuses("receipts", "event_id")
    assert [name for name, status in receipts.items() if status == "rejected"] == ["deadly"]
    assert statuses("answers", "problem_id") == {
        "apples": "answered",
        "deadly": "failed",
        "circle": "answered",
    }
    assert [letter.code for letter in await client.dead_letters()] == ["kills_worker"] * 2
    assert await spawn(settings, "rebuild", module="tests.faults.fragile").status() == 0
    assert (await client.stats()).trajectories == 2


async def test_a_worker_that_dies_while_it_waits_out_an_outage_blames_no_event(database, settings):
    record, quarantine = (
        Record("t", 0, 0, 0, None, b"", ()),
        Quarantine(Bookkeeping(database, settings.namespace)),
    )
    key, tries = f"{settings.namespace}:{{log}}:deaths", []
    await database.redis.hset(key, record.reference, 2)

    async def away():
        tries.append(1)
        raise Outage("It is away.", retry_after=100)

    async def has_no_strike():
        return tries and await database.redis.hgetall(key) == {record.reference: "2"}

    guarding = asyncio.create_task(quarantine.guard([record], lambda _: retry_outages(away), None))
    await eventually(has_no_strike)
    assert not guarding.done()
    guarding.cancel()


async def test_a_long_trial_of_a_suspect_event_lets_other_work_in(database, settings, monkeypatch):
    monkeypatch.setattr("hippostream.runtime.quarantine._LONG", 0.1)
    suspect, other = (Record("t", 0, n, 0, None, b"", ()) for n in range(2))
    await database.redis.hset(f"{settings.namespace}:{{log}}:deaths", suspect.reference, 2)
    quarantine, begun, ended = (
        Quarantine(Bookkeeping(database, settings.namespace)),
        asyncio.Event(),
        asyncio.Event(),
    )

    async def slowly(_):
        begun.set()
        await ended.wait()

    trial = asyncio.create_task(quarantine.guard([suspect], slowly, None))
    await begun.wait()
    await quarantine.guard([other], lambda _: asyncio.sleep(0), None)
    assert not trial.done()
    ended.set()
    await trial
