"""The whole pipeline, with real processes or the real model."""

import asyncio
import json
import threading
from itertools import count

import pytest

from hippostream import Answer, Trajectory
from hippostream.memory.write.indexer import Indexer
from hippostream.schemas import Topics
from tests.support.memory import APPLES, LIKE_APPLES, arrival, open_memory, records
from tests.support.servers.scripted_llm import question_of
from tests.support.waiting import eventually

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
ANSWERED_BEFORE = 20


@pytest.mark.usefixtures("local_model")
async def test_the_real_model_answers_another_clients_problems_from_memory(workers, kafka, client):
    workers.stream()
    await client.remember(Trajectory(**APPLES))
    # librdkafka sends a batch uncompressed unless compressing makes it smaller.
    problem = {"problem": LIKE_APPLES, "max_tokens": 48, "metadata": {"padding": "x" * 2000}}
    for codec in CODECS:
        kafka.send("problems", {**problem, "id": codec}, codec=codec, key=codec)
        kafka.send("problems", problem, codec=codec)
    workers.query(llm_url=None)

    await eventually(lambda: len(kafka.seen("answers")) >= 2 * len(CODECS), 500)
    answers = [Answer(**event) for event in kafka.seen_events("answers")]
    assert len({answer.problem_id for answer in answers}) == 2 * len(CODECS)
    for answer in answers:
        assert answer.answer == "7"
        assert answer.model == "HuggingFaceTB/SmolLM2-360M-Instruct"
        [item] = answer.recalled
        source = await client.source(item.source_id)
        assert source.problem == APPLES["problem"]
        assert source.steps[source.step_ids.index(item.id)] == item.text


async def test_killing_a_worker_of_each_kind_loses_nothing(
    spawn, settings, kafka, llm, store, database
):
    trajectories = [
        {
            "id": f"t{n % 500}",
            "updated_at": n,
            "problem": f"What is {n % 400} + 1?",
            "steps": [f"Start from {n % 400}.", f"Add 1, in way {n % 3}."],
        }
        for n in range(700)
    ]
    problems = [{"id": f"p{n}", "problem": f"Problem {n}"} for n in range(200)]

    def until_the_kill(request):
        if next(calls) >= ANSWERED_BEFORE:
            killed.wait(500)
        return f"The answer is {question_of(request)}, call {len(llm.requests)}."

    def have_both_calls_in_flight():
        return answered() and len(llm.requests) - ANSWERED_BEFORE > settings.concurrency

    def receipted():
        return {(r["partition"], r["offset"]) for r in kafka.seen_events("receipts")}

    def answered():
        return {answer["problem_id"] for answer in kafka.seen_events("answers")}

    def send(topic, events):
        for partition in (0, 1):
            kafka.send(topic, *events[partition::2], partition=partition)

    async def kill_at_work(worker, topic, events, has_begun):
        """The last events follow the kill, so the survivor must take over however late that is."""
        send(topic, events[:-10])
        await eventually(has_begun)
        worker.process.kill()
        send(topic, events[-10:])

    llm.reply, calls, killed = until_the_kill, count(), threading.Event()
    topics = Topics(settings.namespace)
    groups = [topics.stream_group(topics.trajectories), topics.query_group]
    streams = [spawn(settings, "stream-worker") for _ in range(2)]
    queries = [spawn(settings, "query-worker") for _ in range(2)]
    await asyncio.gather(*(worker.ready() for worker in streams + queries))
    await eventually(lambda: all(kafka.members(group) == [1, 1] for group in groups))

    await kill_at_work(streams[0], "trajectories", trajectories, receipted)
    await kill_at_work(queries[0], "problems", problems, have_both_calls_in_flight)
    killed.set()

    await eventually(lambda: len(receipted()) == len(trajectories), 300)
    await eventually(lambda: len(answered()) == len(problems))
    for survivor in (streams[1], queries[1]):
        survivor.process.terminate()
        assert await survivor.status() == 0
        assert "Traceback" not in survivor.stderr
    assert [await kafka.committed(group) for group in groups] == [len(trajectories), len(problems)]

    copies = {json.dumps(answer) for answer in kafka.seen_events("answers")}
    assert len(copies) == len(problems)
    calm = settings.model_copy(update={"namespace": f"{settings.namespace}-calm"})
    undisturbed, embedder = await open_memory(database, calm)
    await Indexer(undisturbed, embedder).index([arrival(event) for event in trajectories])
    assert await records(store) == await records(undisturbed)
