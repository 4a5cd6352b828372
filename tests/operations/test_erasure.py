"""A person can be erased from Redis and Kafka, and nobody else loses anything by it."""

import asyncio
import json
from contextlib import closing
from functools import partial

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from hippostream import Document, Feedback, Problem, Trajectory
from hippostream.cli.app import parse
from hippostream.operations.erasure.remains import Sought
from hippostream.schemas import Topics
from tests.support.changes import facts, keys_holding
from tests.support.kafka import once_served
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES
from tests.support.samples.agents import FAILING, FIX, LESSON_RUNS, repaired
from tests.support.samples.history import empty_redis
from tests.support.samples.runs import acts
from tests.support.samples.traces import ROOT, batch, span
from tests.support.waiting import eventually

ILSE, EMAIL, STREET = PERSONAL = "ilse_okoro_5531", "i.okoro@example.org", "7 Færøvej"


def customer_run(name, email, street):
    details = json.dumps({"id": name, "email": email, "street": street})
    messages = [*repaired(f"I am {email}. How many berths?"), *acts("lookup", details, id=name)]
    return Trajectory(id=f"{name}/1", messages=messages, data_subject=name, metadata={"of": name})


async def in_redis(client):
    redis, namespace = (await client.memory()).database.redis, client.settings.namespace
    return [key for text in PERSONAL for key in await keys_holding(redis, namespace, text)]


async def remaining(settings, topic):
    """Every record that a topic still has, as another client library reads them."""
    options = {"group.id": "-", "enable.auto.commit": False, "enable.partition.eof": True}
    options["fetch.wait.max.ms"] = 10  # the end is told only when a fetch comes back empty
    with closing(Consumer({"bootstrap.servers": settings.kafka, **options})) as consumer:
        consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(2)])
        read = []

        async def has_read_both():
            read.extend(await asyncio.to_thread(consumer.consume, 100, 0.05))
            ends = (each for each in read if each.error() == KafkaError._PARTITION_EOF)
            return {each.partition() for each in ends} == {0, 1}

        await eventually(has_read_both)
    return [each for each in read if not each.error()]


async def in_kafka(settings):
    found = set()
    for topic in Topics(settings.namespace).all:
        for record in await remaining(settings, topic):
            text = ((record.key() or b"") + record.value()).decode()
            found |= {topic.rpartition(".")[2] for each in PERSONAL if each in text}
    return found


async def commit_receipts(settings, kafka, offsets):
    """For a consumer group of the user's, which has the namespace's name."""
    reached = [TopicPartition(kafka.topic("receipts"), *each) for each in offsets.items()]
    options = {"bootstrap.servers": settings.kafka, "group.id": settings.namespace}
    with closing(Consumer(options)) as theirs:
        commit = partial(theirs.commit, offsets=reached, asynchronous=False)
        await asyncio.to_thread(once_served, commit, lambda done: not any(p.error for p in done))


async def live_their_lives(client, kafka, http):
    async def has_learned():
        return (await client.stats()).trajectories == 5

    async def is_all_handled():
        return not any(topic.lag for topic in (await client.activity()).values())

    await client.remember(Trajectory(**APPLES))
    await client.remember(LESSON_RUNS[0])
    await client.remember(customer_run("bram_2", "bram@example.org", "1 Quay"))
    for run_id in (f"{ILSE}/1", f"{ILSE}/never stored"):
        assert (await client.advise(FAILING, run_id=run_id, data_subject=ILSE)).advice
        await client.feedback(Feedback(problem_id=run_id, correct=True))
    await client.remember(customer_run(*PERSONAL))
    await client.remember(Document(id=EMAIL, text=f"She lives at {STREET}.", data_subject=ILSE))
    await client.advise(FAILING, run_id="bram_2/2", data_subject="bram_2")
    hers = {"problem": f"{LIKE_APPLES} Mail {EMAIL}.", "memory": "task", "data_subject": ILSE}
    assert (await client.ask(Problem(id=f"{ILSE}?", expected_answer=42, **hers))).recalled
    await client.ask(Problem(id="his", problem="Who?", memory="off", data_subject="bram_2"))
    waiting = span(ROOT, {"user.id": ILSE, "session.id": "s"}, parent=None, time=(1, 9))
    assert (await http.post("/v1/traces", json=batch([waiting]))).status_code == 200
    kafka.send("documents", {"id": "his letter"}, f"not JSON, from {EMAIL}", partition=0, key="k")
    await eventually(has_learned)
    await eventually(is_all_handled)


async def test_after_the_procedure_nothing_holds_a_customer_and_the_others_are_whole(
    workers, client, kafka, http, settings, run, tmp_path
):
    await workers.everything()
    await live_their_lives(client, kafka, http)
    bram = await client.source("bram_2/1")
    naming = "forget", "--data-subject", ILSE
    texts = "--text", EMAIL, "--text", STREET
    assert {each.service for each in await client.remains(STREET)} == {"Redis", "Kafka"}

    assert "Kafka's log still holds" in (await run(*naming)).stderr
    assert await in_redis(client) == []
    await client.rebuild()
    assert await in_redis(client) == []
    left = json.loads((await run(*naming, *texts, "--verify", "--json", status=1)).stdout)
    topics = {each["place"].rpartition(".")[2] for each in left["remains"]}
    assert topics == await in_kafka(settings)
    assert topics >= {"trajectories", "problems", "answers", "receipts", "journal", "dead-letters"}

    base = tmp_path / "base.jsonl"
    assert await parse([*naming, *texts, "--trim", str(base)]).run(settings) == 0
    assert await in_kafka(settings) == set()
    assert not any(text in base.read_text() for text in PERSONAL)
    assert await client.remains(*PERSONAL) == []
    assert [letter.event_id for letter in await client.dead_letters()] == ["his letter"]
    assert [each.problem_id for each in (await client.problems()).problems] == ["his"]

    await empty_redis(client)
    await client.rebuild(from_export=base)
    assert await client.source("bram_2/1") == bram
    assert FIX in (await client.advise(FAILING)).advice
    assert (await client.remember(customer_run(*PERSONAL))).status == "retracted"
    assert await in_redis(client) == []


async def test_erasing_a_numbered_person_leaves_the_dead_letters_of_others(
    workers, client, kafka, tmp_path
):
    workers.stream()
    await client.remember(Trajectory(**APPLES))
    letters = [
        {"id": "of another", "data_subject": "20", "title": "Invoice 1"},
        {"id": "at the offset one"},
        {"id": "theirs", "data_subject": "1"},
    ]
    kafka.send("documents", *letters, partition=0, key="k")
    await client.trim(tmp_path / "base.jsonl", erasing=["1"])
    left = {letter.event_id for letter in await client.dead_letters()}
    assert left == {"of another", "at the offset one"}


@pytest.mark.timings(trim_wait=0)
async def test_a_trim_keeps_what_a_worker_or_another_consumer_has_yet_to_read(
    workers, client, kafka, settings, tmp_path
):
    workers.stream()
    await client.remember(Trajectory(**APPLES))
    await client.publish(Problem(problem="Nobody answers this."))
    await commit_receipts(settings, kafka, {0: 0, 1: 0})
    trimmed, topics = await client.trim(tmp_path / "base.jsonl"), Topics(settings.namespace)
    assert trimmed.unread[topics.receipts] == [settings.namespace]
    assert await remaining(settings, topics.receipts)  # of which a redelivery may add one
    assert len(await remaining(settings, topics.problems)) == 1


async def test_an_erasure_fails_until_a_lagging_consumer_has_caught_up(
    workers, client, kafka, settings, tmp_path, capsys
):
    erasure = ["forget", "--data-subject", ILSE, "--trim", str(tmp_path / "base.jsonl")]
    workers.stream()
    await client.remember(customer_run(*PERSONAL))
    await commit_receipts(settings, kafka, {0: 0, 1: 0})
    assert await parse(erasure).run(settings.with_timings(trim_wait=0)) == 1
    assert "The erasure is not finished" in capsys.readouterr().err
    assert "receipts" in await in_kafka(settings)

    again = asyncio.create_task(parse(erasure).run(settings))
    while not again.done():  # it has a receipt of its own, which the group has to read too
        await commit_receipts(settings, kafka, kafka.ends("receipts"))
        await asyncio.wait([again], timeout=0.5)
    assert again.result() == 0
    assert await in_kafka(settings) == set()


async def test_a_sweep_drops_only_what_the_log_is_trimmed_past(workers, client, tmp_path):
    async def held():
        return await (await client.memory()).read(facts)

    async def sizes():
        redis = (await client.memory()).database.redis
        keys = [
            k for k in await redis.keys(f"{client.settings.namespace}:g*") if "tenants" not in k
        ]
        lasting = [key for key in keys if await redis.ttl(key) < 0]
        return [key for key in lasting if await redis.type(key) != "string"]

    workers.stream()
    await client.remember(Trajectory(**APPLES))
    await client.remember(Trajectory(**CIRCLE))
    await client.remember(customer_run(*PERSONAL))
    await client.feedback(Feedback(problem_id="run", correct=False, used=["item"]))
    for source_id in ("apples", "circle"):
        await client.retract(source_id)
    await client.forget(ILSE)
    before = await held()
    await client.sweep(verdicts=True)
    assert await held() == before

    await client.trim(tmp_path / "base.jsonl")
    await client.remember(Trajectory(**CIRCLE))  # the log has this, and a replay would take it
    assert (await client.sweep()).model_dump() == {"tombstones": 3, "verdicts": 0}
    assert (await client.remember(Trajectory(**CIRCLE))).status == "retracted"
    await client.trim(tmp_path / "base.jsonl")
    assert (await client.sweep(verdicts=True)).model_dump() == {"tombstones": 1, "verdicts": 1}
    assert await sizes() == []
    assert (await client.remember(customer_run(*PERSONAL))).status == "indexed"
    assert (await client.stats()).steps == 4


@pytest.mark.parametrize(
    ("text", "is_found"),
    [
        ('{"id": "Zoé-1"}', True),
        (json.dumps(json.dumps("from\nZOé-1.")), True),
        ("run:default:a%2FZo%C3%A9-1", True),
        ("0123456789abcdef0zoé-1_b", True),
        ("zoé-17", False),
        ("chlozoé-1", False),
    ],
)
def test_a_text_is_sought_as_a_whole_word_in_any_spelling(text, is_found):
    assert Sought("default", ["Zoé-1"]).is_in(text) == is_found
