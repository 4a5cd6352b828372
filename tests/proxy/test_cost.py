"""A request costs what is new in it. These tests count work, and time nothing."""

import weakref

import pytest

from hippostream.actions import reading
from hippostream.memory.store.evidence import EvidenceStore
from hippostream.models.embedder import Embedder
from hippostream.privacy.redaction import Redactor
from hippostream.proxy import request
from hippostream.proxy.session import Session, Sessions
from hippostream.runs.reader import RunReader
from tests.proxy.agents import RUN
from tests.support.samples.agents import FAILING, NO_TABLE, STARTING, sql
from tests.support.samples.runs import says
from tests.support.servers.upstream import ToolCall
from tests.support.waiting import eventually

COMPLETIONS = "/proxy/v1/chat/completions"


@pytest.fixture
def spy(monkeypatch):
    """Gives the list of a function's calls from now on."""

    def spy(owner, name):
        calls, function = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or function(*a, **k))
        return calls

    return spy


@pytest.fixture
def chat(upstream, http, kafka):
    """Goes on with the model until it has answered, and the run is published."""

    def reply(seen):
        number = len(upstream.requests)
        if seen.json["messages"][-1]["role"] == "user":
            return ToolCall("run_sql", {"query": f"SELECT {number}"}, f"call_{number}")
        return f"That was request {number}."

    async def chat(messages, **headers):
        response = await http.post(COMPLETIONS, json={"messages": messages}, headers=headers)
        messages = [*messages, said := response.json()["choices"][0]["message"]]
        if calls := said.get("tool_calls"):
            result = {"role": "tool", "tool_call_id": calls[0]["id"], "content": "[(1,)]"}
            return await chat([*messages, result], **headers)
        await kafka.records("trajectories", len(upstream.requests))
        return messages

    upstream.reply = reply
    return chat


async def test_nothing_is_embedded_and_only_a_moment_reads(start, workers, upstream, http, spy):
    await start(taught=True)
    await workers.stop()  # the stream worker would embed the runs that are recorded
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    await http.post("/v1/recall", json={"text": "Is the embedder loaded?"})
    embedded, read = spy(Embedder, "embed"), spy(EvidenceStore, "latest")
    after_a_result = [*STARTING, *sql("SHOW TABLES", "[('moorings',)]")]
    assert (await http.post(COMPLETIONS, json={"messages": after_a_result})).status_code == 200
    assert read == []
    for messages in (STARTING, FAILING):
        await http.post(COMPLETIONS, json={"messages": messages})
        assert b"<hippostream>" in upstream.requests[-1].body
    assert read
    assert embedded == []


async def test_earlier_messages_are_not_hashed_read_or_masked_again(workers, upstream, chat, spy):
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    work = (
        spy(request, "digest"),
        spy(request, "load_json"),
        spy(reading, "actions_of"),
        spy(Redactor, "_text"),
    )
    messages, counts = await chat([*says("system", ""), *STARTING]), []
    for number in range(6):
        prompt = says("system", f"It is {number} o'clock.")
        messages = await chat([*prompt, *messages[1:], *says("user", "Go on.")])
        counts.append(tuple(map(len, work)))
        for calls in work:
            calls.clear()
    assert all(counts[1])
    assert len(set(counts[1:])) == 1


async def test_a_named_run_keeps_a_result_that_its_agent_has_cleared(
    workers, upstream, chat, kafka
):
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    messages = await chat(STARTING, **{RUN: "mine"})
    messages[2] = messages[2] | {"content": "[cleared]"}
    await chat([*messages, *says("user", "Again.")], **{RUN: "mine"})
    said = [each for piece in await kafka.events("trajectories", 4) for each in piece["said"]]
    assert [each["content"] for each in said if each["role"] == "tool"] == ["[(1,)]", "[(1,)]"]


async def test_each_message_is_read_once_also_at_a_moment_for_advice(workers, upstream, http, spy):
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    taken, messages = spy(RunReader, "take"), STARTING
    for _ in range(2):
        response = await http.post(COMPLETIONS, json={"messages": messages})
        reply = response.json()["choices"][0]["message"]
        result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": NO_TABLE}
        messages = [*messages, reply, result]
    assert [message for _, new in taken for message in new] == messages[:-2]


def session_of(size):
    return Session("hers", "run", "ann", "", "m", messages=["text"], size=size)


async def test_a_sessions_text_is_soon_let_go(monkeypatch):
    monkeypatch.setattr("hippostream.advice.following._LIFETIME_S", 0.2)
    sessions = Sessions()
    sessions.keep("reply", session := session_of(1))
    assert sessions.get("reply") is session
    sessions.drop_text("reply")
    assert (sessions.get("reply").run_id, sessions.get("reply").messages) == ("run", [])
    sessions.keep("reply", session)
    held = weakref.ref(session)
    del session
    await eventually(lambda: not held())


async def test_the_oldest_texts_give_way():
    sessions = Sessions()
    for reply in "abcdef":
        sessions.keep(reply, session_of(14 * 2**20))
    sessions.keep("g", session_of(60 * 2**20))
    assert [reply for reply in "abcdefg" if sessions.get(reply).messages] == list("cdef")
