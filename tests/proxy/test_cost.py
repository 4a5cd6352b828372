"""A request costs what is new in it. These tests count work, and time nothing."""

import pytest

from hippostream.actions import reading
from hippostream.models.embedder import Embedder
from hippostream.privacy.redaction import Redactor
from hippostream.proxy import conversation
from hippostream.proxy.history import Histories, History, Message
from tests.proxy.agents import RUN
from tests.support.samples.agents import FAILING, STARTING, sql
from tests.support.samples.runs import says
from tests.support.servers.upstream import ToolCall
from tests.support.waiting import eventually

COMPLETIONS = "/proxy/v1/chat/completions"


@pytest.fixture
def spy(monkeypatch):
    """Gives the list of a function's calls from now on."""

    def spy(owner, name):
        calls, function = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a: calls.append(a) or function(*a))
        return calls

    return spy


@pytest.fixture
def chat(upstream, http, kafka):
    """Goes on with the model until it has answered, and the run is published."""
    answers = []

    def reply(request):
        number = len(upstream.requests)
        if request.json["messages"][-1]["role"] == "user":
            return ToolCall("run_sql", {"query": f"SELECT {number}"}, f"call_{number}")
        return f"That was request {number}."

    async def chat(messages, **headers):
        response = await http.post(COMPLETIONS, json={"messages": messages}, headers=headers)
        messages = [*messages, said := response.json()["choices"][0]["message"]]
        if calls := said.get("tool_calls"):
            result = {"role": "tool", "tool_call_id": calls[0]["id"], "content": "[(1,)]"}
            return await chat([*messages, result], **headers)
        answers.append(said)
        await kafka.records("trajectories", len(answers))
        return messages

    upstream.reply = reply
    return chat


async def test_a_request_that_is_no_moment_embeds_nothing(start, workers, upstream, http, spy):
    await start(taught=True)
    await workers.stop()  # the stream worker would embed the runs that are recorded
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    await http.post("/v1/recall", json={"text": "Is the embedder loaded?"})
    embedded = spy(Embedder, "embed")
    after_a_result = [*STARTING, *sql("SHOW TABLES", "[('moorings',)]")]
    after_the_user = [*after_a_result, *says("assistant", "One."), *says("user", "Count its rows.")]
    for messages in (after_a_result, after_the_user):
        assert (await http.post(COMPLETIONS, json={"messages": messages})).status_code == 200
    assert embedded == []
    await http.post(COMPLETIONS, json={"messages": FAILING})
    assert embedded


async def test_earlier_messages_are_not_hashed_read_or_masked_again(
    workers, upstream, chat, spy, monkeypatch
):
    monkeypatch.setattr("hippostream.proxy.history._LIFETIME_S", 3600)
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    work = spy(conversation, "digest"), spy(reading, "actions_of"), spy(Redactor, "_text")
    messages, counts = await chat([*says("system", ""), *STARTING]), []
    for number in range(6):
        prompt = says("system", f"It is {number} o'clock.")
        messages = await chat([*prompt, *messages[1:], *says("user", "Go on.")])
        counts.append(tuple(map(len, work)))
        for calls in work:
            calls.clear()
    assert all(counts[1])
    assert len(set(counts[1:])) == 1


async def test_a_message_that_is_changed_is_recorded_as_it_now_is(workers, upstream, chat, kafka):
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    messages = await chat(STARTING, **{RUN: "mine"})
    messages[2] = messages[2] | {"content": "password=hunter2!"}
    await chat([*messages, *says("user", "Again.")], **{RUN: "mine"})
    results = [run["messages"][2]["content"] for run in await kafka.events("trajectories", 2)]
    assert results == ["[(1,)]", "password=[masked password]"]


def history_of(size):
    return History([Message({}, "", "", True, size)])


async def test_a_history_is_its_tenants_own_and_is_soon_let_go(monkeypatch):
    monkeypatch.setattr("hippostream.proxy.history._LIFETIME_S", 0.01)
    histories = Histories()
    histories.keep("hers", "reply", history := history_of(1))
    assert histories.take("his", "reply").messages == []
    assert histories.take("hers", "reply") is history
    histories.keep("hers", "reply", history)
    await eventually(lambda: not histories._kept)


async def test_the_oldest_histories_give_way():
    histories = Histories()
    for reply in "abcdef":
        histories.keep("hers", reply, history_of(7 * 2**20))
    histories.keep("hers", "g", history_of(30 * 2**20))
    assert [reply for reply in "abcdefg" if histories.take("hers", reply).messages] == list("cdef")
