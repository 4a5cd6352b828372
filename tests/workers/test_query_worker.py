import asyncio
import json
import threading
from types import SimpleNamespace

import pytest

from hippostream import Problem
from hippostream.reasoning import budget
from hippostream.schemas import Topics
from tests.support.memory import APPLES, LIKE_APPLES, arrival
from tests.support.servers.scripted_llm import Fault, question_of
from tests.support.waiting import eventually


@pytest.fixture
def gate(llm):
    """Holds back the LLM's replies to problems that begin with "slow", until it is set."""
    gate = threading.Event()

    def reply(request):
        if question_of(request).startswith("slow"):
            gate.wait(120)
        return "The answer is 1."

    llm.reply = reply
    yield gate
    gate.set()


async def test_an_answer_has_its_provenance_usage_and_headers(workers, kafka, indexer, llm):
    await indexer.index([arrival(APPLES)])
    workers.query()
    headers = [("kafka_correlationId", b"\x00\xff"), ("traceparent", b"00-ab")]
    problem = {"id": 5, "problem": LIKE_APPLES, "metadata": {"a": 1}}
    kafka.send("problems", problem, headers=[*headers, ("private", b"x")])

    [record] = await kafka.records("answers", 1)
    answer = json.loads(record.value())
    assert record.headers() == headers
    assert answer["problem_id"] == "5"
    assert answer["status"] == "answered"
    assert answer["answer"] == "42"
    assert answer["model"] == "scripted"
    assert answer["metadata"] == {"a": 1}
    assert answer["error"] is None
    assert answer["usage"] == {"prompt_tokens": 11, "completion_tokens": 7, "llm_calls": 1}
    assert [item["source_id"] for item in answer["steps"][0]["recalled"]] == ["apples"]


async def test_an_answer_names_the_fields_that_were_ignored(workers, kafka):
    workers.query()
    kafka.send("problems", {"problem": "?", "max_token": 5})
    [answer] = await kafka.events("answers", 1)
    assert answer["warnings"] == ["fields that are not known were ignored: 'max_token'"]


async def test_a_repeat_costs_no_llm_call_and_another_problem_is_a_conflict(workers, client, llm):
    workers.query()
    problem = Problem(id="p", problem="What is 6 * 7?")
    copies = await asyncio.gather(client.ask(problem), client.ask(problem))
    assert copies == [await client.ask(problem)] * 2
    conflict = await client.ask(Problem(id="p", problem="What is 1 + 1?"))
    assert (conflict.status, conflict.error.code) == ("failed", "id_conflict")
    assert len(llm.requests) == 1
    other_tenant = await client.ask(Problem(id="p", tenant="acme", problem="What is 1 + 1?"))
    assert other_tenant.status == "answered"


@pytest.mark.timings(drain=0.1)
async def test_a_failure_is_repeated_only_for_the_same_record(workers, kafka, llm, gate, client):
    """The slow problem holds back the commit, so the failed one behind it is delivered again."""
    workers.query()
    failing = {"id": "f", "problem": "slow too", "timeout_s": 0.5}
    kafka.send("problems", {"problem": "slow"}, failing, partition=0)
    [failed] = await kafka.events("answers", 1)
    assert failed["error"]["code"] == "timeout"
    assert failed["error"]["retryable"] is True
    await workers.stop()
    gate.set()

    workers.query()
    answers = await kafka.events("answers", 3)
    assert [answer for answer in answers if answer["problem_id"] == "f"] == [failed, failed]
    assert (await client.ask(Problem(id="f", problem="slow too"))).status == "answered"


async def test_one_partition_has_many_problems_in_flight_up_to_the_bound(workers, kafka, llm, gate):
    workers.query(concurrency=4)
    kafka.send("problems", *({"problem": f"slow {n}"} for n in range(9)), partition=0)
    await eventually(lambda: len(llm.requests) == 4)
    await asyncio.sleep(1.5)
    assert len(llm.requests) == 4
    gate.set()
    assert len({answer["problem_id"] for answer in await kafka.events("answers", 9)}) == 9


async def test_a_slow_problem_holds_back_the_commit_and_no_other(workers, kafka, gate, settings):
    group = Topics(settings.namespace).query_group

    async def commits(offset):
        return await kafka.committed(group) == offset

    workers.query()
    kafka.send("problems", *({"problem": text} for text in ("a", "slow", "b", "c")), partition=0)
    await kafka.records("answers", 3)
    await eventually(lambda: commits(1))
    gate.set()
    await eventually(lambda: commits(4))
    assert len(kafka.seen("answers")) <= 4


async def test_a_call_in_flight_survives_a_rebalance_that_leaves_it_its_partition(
    workers, kafka, llm, gate, settings
):
    workers.query()
    for partition in (0, 1):
        kafka.send("problems", {"problem": f"slow {partition}"}, partition=partition)
    await eventually(lambda: len(llm.requests) == 2)
    workers.query()
    await eventually(lambda: len(llm.requests) == 3)  # the partition that moved starts again
    gate.set()
    await eventually(lambda: len({a["problem_id"] for a in kafka.seen_events("answers")}) == 2)
    assert len(llm.requests) == 3


async def test_an_llm_outage_is_waited_out_and_not_counted_as_time(
    workers, client, llm, monkeypatch
):
    """By the budget's clock, each request takes longer than the problem may."""
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: 1000 * len(llm.requests)))
    workers.query()
    llm.reply_in_turn(Fault(429), Fault(500), Fault(500), "The answer is 7.")  # one is the probe's
    answer = await client.ask(Problem(problem="?", timeout_s=900))
    assert answer.answer == "7"
    assert answer.usage.llm_calls == 1


async def test_a_refused_problem_gets_a_receipt_a_dead_letter_and_a_failed_answer(workers, kafka):
    workers.query()
    unanswerable = {"id": "bad", "metadata": {"a": 1}}
    kafka.send("problems", b"{", None, unanswerable, {"id": "ok", "problem": "?"}, partition=0)
    answers = {answer["problem_id"]: answer for answer in await kafka.events("answers", 2)}
    assert {name: a["status"] for name, a in answers.items()} == {"bad": "failed", "ok": "answered"}
    assert answers["bad"]["error"]["message"] == "problem is required"
    assert answers["bad"]["metadata"] == {"a": 1}
    receipts = await kafka.events("receipts", 3)
    assert {(r["kind"], r["status"]) for r in receipts} == {("problem", "rejected")}
    assert len(await kafka.records("dead-letters", 3)) == 3


async def test_replies_go_to_the_topic_and_partition_that_were_asked_for(workers, kafka):
    kafka.create("replies", 3)
    topic = kafka.topic("replies")
    workers.query(reply_topics="other, *.replies")
    spring = {"kafka_replyTopic": topic, "kafka_replyPartition": (2).to_bytes(4)}
    kafka.send("problems", {"id": "spring", "problem": "?"}, headers=spring)
    kafka.send("problems", {"id": "field", "problem": "?", "reply_to": topic})
    kafka.send("problems", {"id": "refused", "reply_to": topic})
    partitions = {
        json.loads(r.value())["problem_id"]: r.partition()
        for r in await kafka.records("replies", 3)
    }
    assert partitions.keys() == {"spring", "field", "refused"}
    assert partitions["spring"] == 2
    assert kafka.seen("answers") == []


async def test_a_reply_that_cannot_be_made_is_refused_and_blocks_nothing(workers, kafka):
    kafka.create("tiny", 1, {"max.message.bytes": "100"})
    workers.query(reply_topics=kafka.topic("*"))
    cases = {
        "elsewhere": "reply_not_allowed",
        kafka.topic("problems"): "reply_not_allowed",
        kafka.topic("missing"): "reply_unreachable",
        kafka.topic("tiny"): "reply_unreachable",
    }
    kafka.send("problems", *({"id": topic, "problem": "?", "reply_to": topic} for topic in cases))
    answers = await kafka.events("answers", len(cases))
    assert {answer["problem_id"]: answer["error"]["code"] for answer in answers} == cases


async def test_a_reply_topic_that_is_deleted_during_the_work_is_refused(workers, kafka, llm, gate):
    kafka.create("brief", 1)
    workers.query(reply_topics="*")
    kafka.send("problems", {"id": "p", "problem": "slow", "reply_to": kafka.topic("brief")})
    await eventually(lambda: llm.requests)
    kafka.delete("brief")
    await asyncio.sleep(1.5)  # for the worker's list of topics to age
    gate.set()
    assert (await kafka.events("answers", 1))[0]["error"]["code"] == "reply_unreachable"
