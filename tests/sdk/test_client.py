import asyncio
import base64
import json
import os
import subprocess
import sys

import pytest
from openai.types.chat import ChatCompletionMessage

from hippostream.runs.own_advice import CLOSING, OPENING, enclosed
from hippostream.schemas.limits import MAX_EVENT_BYTES
from hippostream.stack.ports import free_ports
from hippostream_agent import Advice, Hippostream, NotForgotten, labelled
from hippostream_agent.bodies import encoded
from tests.sdk.conftest import PATIENCE, Tenant
from tests.sdk.frameworks import PydanticAI
from tests.support import patience
from tests.support.commands import ROOT
from tests.support.samples.agents import FAILING, LIKE_TASK, RIGHT, STARTING, TASK, repaired, sql
from tests.support.samples.runs import acts, says
from tests.support.servers.http_stub import http_stub

SILENCE = json.dumps({"advice": None, "trigger": None, "items": [], "group": None}).encode()
IMAGE = base64.b64encode(os.urandom(1_500_000)).decode()


async def test_a_run_is_recorded_judged_recalled_and_forgotten(tenant):
    memory = tenant.memory
    assert memory.record(repaired(), run_id="hers", data_subject="ann", metadata={"desk": 4})
    assert (await tenant.run("hers"))["metadata"] == {"desk": 4}
    assert memory.record(
        repaired(LIKE_TASK), run_id="too", data_subject="ann", metadata={"desk": 4}
    )
    await tenant.holds(2)
    advice = await memory.advise.aio(FAILING, data_subject="ann")
    assert advice.trigger == "failure"
    assert "moorings" in advice.items[0]["text"]
    assert "moorings" in advice.text
    for elsewhere in ({"where": {"desk": 5}}, {"scope": "docks"}):
        assert memory.advise(FAILING, data_subject="ann", **elsewhere).text is None
    assert [item["source_id"] for item in memory.recall(TASK, limit=1)] in (["hers"], ["too"])

    assert await memory.feedback.aio("hers", correct=True)
    await tenant.run("hers", lambda run: run["outcome"] == "correct")
    memory.forget("ann")
    assert (await tenant.stats())["trajectories"] == 0


async def test_a_run_of_the_control_group_is_recorded_as_one(stack, spawn, upstream):
    trial = {"gateway": f"127.0.0.1:{free_ports(1)[0]}", "control_share": 1}
    await spawn(stack.model_copy(update=trial), "gateway", module=patience.__name__).ready()
    tenant = Tenant(f"http://{trial['gateway']}")
    with labelled() as run_ids:
        await PydanticAI(upstream.url, tenant.memory).ask(TASK)
    assert (await tenant.run(*run_ids))["group"] == "control"


def test_only_forgetting_raises_without_a_gateway(broken_gateway, caplog):
    memory = Hippostream(broken_gateway, deadline=0.05)
    assert memory.advise(STARTING) == Advice()
    assert memory.recall(TASK) == []
    assert not memory.record(repaired())
    assert not memory.feedback("run", correct=True)
    # asyncio may log at any time, as what an earlier test has left is collected.
    own = [each.getMessage() for each in caplog.records if each.name == "hippostream_agent"]
    assert ["the gateway" in message for message in own] == [True] * 4
    with pytest.raises(NotForgotten, match="the gateway"):
        memory.forget("ann", deadline=0.05)


@pytest.mark.parametrize("reply", [b"<html>", b"{}", b'{"status": "rejected", "error": "full"}'])
def test_a_reply_that_confirms_nothing_is_no_success(reply):
    with http_stub(reply) as (url, _):
        memory = Hippostream(url, deadline=PATIENCE)
        assert memory.advise(STARTING) == Advice()
        assert not memory.record(repaired())
        with pytest.raises(NotForgotten):
            memory.forget("ann")


def test_a_refusal_is_reported_with_its_cause(tenant, caplog):
    assert not tenant.memory.record(repaired(), outcome="splendid")
    assert "answered 400" in caplog.text
    assert "outcome" in caplog.text
    with pytest.raises(NotForgotten, match="answered 400"):
        tenant.memory.forget("")


@pytest.mark.parametrize("broken_gateway", ["hung"], indirect=True)
def test_a_gateway_that_keeps_missing_the_deadline_is_left_alone(broken_gateway, caplog):
    memory = Hippostream(broken_gateway, deadline=0.01)
    for _ in range(10):
        memory.advise(STARTING)
    assert caplog.text.count("did not answer within 0.01 s") == 3


def test_the_environment_names_the_gateway_and_the_key(monkeypatch):
    with http_stub(SILENCE) as (url, requests):
        for name, value in {"URL": f"{url}/", "KEY": "secret\n", "DEADLINE_S": "60"}.items():
            monkeypatch.setenv(f"HIPPOSTREAM_{name}", value)
        Hippostream().advise(STARTING)
    assert [headers["Authorization"] for headers, _ in requests] == ["Bearer secret"]


def test_no_advice_is_sent_with_a_record():
    advice = enclosed('Worked: run_sql(query="SELECT 1")')
    unclosed = says("user", f"What is {OPENING}?")
    with http_stub(b'{"ids": ["run"]}') as (url, requests):
        Hippostream(url, deadline=PATIENCE).record([*unclosed, *says("user", advice)])
    assert json.loads(requests[0][1])["messages"] == [*unclosed, *says("user", OPENING + CLOSING)]


def test_a_forked_process_goes_on_asking():
    program = """
import os, sys
from hippostream_agent import Hippostream
memory = Hippostream(sys.argv[1], deadline=60)
memory.advise([])
if child := os.fork():
    os.waitpid(child, 0)
memory.advise([])
"""
    with http_stub(SILENCE) as (url, requests):
        subprocess.run([sys.executable, "-c", program, url], cwd=ROOT / "sdk", check=True)
    assert len(requests) == 3


LONG = {
    "a long result": lambda: acts("read", "A line of the log.\n" * 200_000),
    "many rows": lambda: acts("read", [{"berth": n} for n in range(200_000)]),
    "an image": lambda: acts("look", [{"type": "image", "source": {"data": IMAGE}}]),
    "an image's URL": lambda: acts("look", f"data:image/png;base64,{IMAGE}"),
    "many steps": lambda: acts("read", "Łódź is inland. " * 100) * 2500,
}


@pytest.mark.parametrize("cause", LONG)
def test_a_run_past_the_limit_keeps_its_request_and_its_end(cause):
    run = [*says("system", "Be brief."), *says("user", TASK), *LONG[cause](), *repaired()[1:]]
    assert len(json.dumps(run)) > MAX_EVENT_BYTES
    body = encoded({"messages": run})
    assert len(body) < MAX_EVENT_BYTES
    messages = json.loads(body)["messages"]
    assert (messages[:2], messages[-6:]) == (run[:2], run[-6:])


async def test_a_run_past_the_limit_is_stored_and_its_long_json_still_tells_a_failure(tenant):
    result = json.dumps({"log": "All is well. " * 200_000, "exit_code": 2, "more": "so on " * 9000})
    run = [*says("user", TASK), *acts("build", result), *LONG["an image"](), *sql(RIGHT, "[]")]
    assert await tenant.memory.record.aio(run, run_id="long")
    assert [turn["failed"] for turn in (await tenant.run("long"))["turns"]] == [True, False, False]


async def test_messages_may_be_objects_and_hold_what_json_cannot(tenant):
    odd = {"mean": float("nan"), "raw": b"\xff", "half": "\ud83d", ("a", 1): asyncio.Event}
    odd["itself"] = odd
    reply = ChatCompletionMessage(role="assistant", content="Twelve.")
    assert tenant.memory.record([*says("user", TASK), *acts("measure", odd), reply], run_id="odd")
    measured, replied = (await tenant.run("odd"))["steps"]
    assert '"mean":"nan"' in measured
    assert replied == "Twelve."


@pytest.mark.parametrize(
    "tools", [["read"] * 1001, [{"name": "read", "description": "a " * 10**6}]]
)
def test_more_tools_than_the_gateway_takes_cost_no_run(tools):
    assert json.loads(encoded({"messages": STARTING, "tools": tools})) == {"messages": STARTING}
