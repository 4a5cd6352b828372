"""Problems on which the LLM fails, and the problems of others beside them."""

import asyncio
import threading
from collections import Counter

import pytest

from hippostream import Document, Problem
from hippostream.models import probing
from hippostream.models.probing import MOST_TRIES, PROBE
from hippostream.runtime.fairness.lines import Lines
from tests.support.outages import outages_in
from tests.support.servers.scripted_llm import Events, Fault, delta, question_of
from tests.support.waiting import eventually


def poison(llm, fault=None):
    usual = llm.reply
    llm.reply = lambda r: fault or Fault(500) if "poison" in question_of(r) else usual(r)


def calls(llm, word):
    return sum(word in question_of(request) for request in llm.requests)


def problems(tenant, word, number):
    return [{"tenant": tenant, "problem": f"{word} {n}", "memory": "off"} for n in range(number)]


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(probing, "_FIRST_PAUSE", 0.01)


@pytest.mark.usefixtures("short_pauses")
async def test_a_problem_on_which_only_the_llm_fails_ends_after_its_tries(
    workers, client, llm, caplog
):
    def named():
        return {r.about["event_id"] for r in caplog.records if "tries, the LLM" in r.message}

    workers.query()
    faults = Fault(500), Fault(503), Fault(403), Events([delta(content="A false")])
    for number, fault in enumerate(faults):
        poison(llm, fault)
        error = (await client.ask(Problem(id=f"p{number}", problem=f"poison {number}"))).error
        assert (error.code, error.retryable) == ("llm_failed", True)
        assert calls(llm, f"poison {number}") == MOST_TRIES
    await eventually(lambda: named() == {"p0", "p1", "p2", "p3"})  # a line follows its answer
    assert outages_in(caplog.text) == []  # one would have made the worker not ready


@pytest.mark.usefixtures("short_pauses")
async def test_a_passage_on_which_only_the_llm_fails_is_stored_without_its_extraction(
    workers, client, llm
):
    poison(llm)
    workers.stream(extraction="llm")
    assert (await client.remember(Document(text="It is poison."))).status == "indexed"
    assert calls(llm, "poison") == 2 * MOST_TRIES  # for its names, and for its triples


async def test_1000_poison_problems_hold_up_no_other_tenant(workers, kafka, llm):
    poison(llm)
    kafka.send("problems", *problems("a", "poison", 1000), *problems("b", "sound", 20), partition=0)
    workers.query(concurrency=4)
    await eventually(lambda: Counter(a["tenant"] for a in kafka.seen_events("answers"))["b"] == 20)
    assert {a["status"] for a in kafka.seen_events("answers") if a["tenant"] == "b"} == {"answered"}
    assert calls(llm, "poison") < 1000


async def test_a_problem_holds_no_place_between_its_tries(workers, kafka, llm, monkeypatch):
    monkeypatch.setattr(probing, "_FIRST_PAUSE", 1000)
    poison(llm)
    kafka.send("problems", *problems("a", "poison", 3), *problems("a", "sound", 1), partition=0)
    workers.query(concurrency=1)
    assert [answer["status"] for answer in await kafka.events("answers", 1)] == ["answered"]


async def test_timeout_s_counts_the_tries(workers, client, llm, monkeypatch):
    monkeypatch.setattr(probing, "_FIRST_PAUSE", 1000)
    poison(llm)
    workers.query()
    assert (await client.ask(Problem(problem="poison", timeout_s=900))).error.code == "timeout"


async def test_an_outage_uses_up_no_try(workers, client, llm, monkeypatch):
    monkeypatch.setattr("hippostream.outages._LONGEST_DELAY", 0.01)
    llm.reply_in_turn(*[Fault(500)] * 4 * MOST_TRIES, "The answer is 7.")
    workers.query()
    assert (await client.ask("What is 3 + 4?")).answer == "7"
    assert calls(llm, PROBE) == 2 * MOST_TRIES


@pytest.mark.parametrize("person", [None, "ann"])
async def test_no_prompt_is_sent_again_once_its_tenant_or_its_asker_has_gone(
    workers, client, llm, person
):
    llm.reply = lambda _: Fault(429)
    workers.stream()
    workers.query()
    asking = asyncio.create_task(client.ask(Problem(problem="?", tenant="a", data_subject=person)))
    await eventually(lambda: llm.requests)
    await (client.forget(person, tenant="a") if person else client.remove_tenant("a"))
    assert (await asking).error.code == "retracted"


async def test_the_next_free_place_goes_to_a_tenant_behind_1000_problems(
    workers, kafka, llm, monkeypatch
):
    read, join = [], Lines.join
    monkeypatch.setattr(Lines, "join", lambda *arguments: read.append(1) or join(*arguments))
    replies = threading.Semaphore(0)
    llm.reply = lambda _: replies.acquire(timeout=120) and "The answer is 1."
    kafka.send("problems", *problems("a", "bulk", 1000), *problems("b", "live", 1), partition=0)
    workers.query(concurrency=2)
    await eventually(lambda: len(llm.requests) == 2 and len(read) == 1001)
    replies.release()
    await eventually(lambda: len(llm.requests) == 3)
    replies.release(2000)
    assert any("live" in question_of(request) for request in llm.requests[:3])
