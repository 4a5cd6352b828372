"""Through the proxy a run is advised, known again, and recorded."""

import asyncio
import json

import pytest

from hippostream import Feedback
from hippostream.advice.advisor import Advisor
from tests.proxy.agents import AGENTS, RUN, SCHEMA, on_completions
from tests.support.changes import keys_holding
from tests.support.samples.agents import (
    LIKE_TASK,
    NO_TABLE,
    OTHER_TASK,
    RIGHT,
    STARTING,
    TASK,
    WRONG,
)
from tests.support.samples.runs import acts, says
from tests.support.servers.scripted_llm import Fault
from tests.support.servers.upstream import DONE, ToolCall
from tests.support.waiting import eventually

COMPLETIONS = "/proxy/v1/chat/completions"


async def test_the_third_run_is_told_what_two_others_found_out(
    start, url, client, stored, http, kafka
):
    await start(taught=True)
    for number, (agent, stream) in enumerate((a, s) for a in AGENTS for s in (False, True)):
        tenant = f"{agent.__name__} {stream}"
        headers = {"X-Hippostream-Tenant": tenant}
        for task in (TASK, OTHER_TASK):
            [earlier] = set(await agent(url, task, stream, extra_headers=headers))
            turns = (await stored(earlier, 3, tenant)).turns
            assert [turn.failed for turn in turns] == [True, False, False]
        [third] = set(await agent(url, LIKE_TASK, stream, extra_headers=headers))
        run = await stored(third, 2, tenant)
        assert run.steps == [
            f"""Action: run_sql({{"query":"{RIGHT}"}})\nResult: [('Hull', 12)]""",
            DONE,
        ]
        assert run.problem == LIKE_TASK
        assert (await client.stats(tenant=tenant)).trajectories == 3, number
    logged = b"".join(record.value() for record in await kafka.records("trajectories", 20))
    assert b"hippostream>" not in logged
    assert b"sk-theirs" not in logged


async def test_another_gateway_knows_the_run_and_its_advice(
    start, another_gateway, http, upstream, stored
):
    await start(taught=True)
    other = await another_gateway()
    first = await http.post(COMPLETIONS, json={"messages": STARTING})
    reply = first.json()["choices"][0]["message"]
    result = {
        "role": "tool",
        "tool_call_id": reply["tool_calls"][0]["id"],
        "content": "[('Hull', 12)]",
    }
    second = await http.post(other + COMPLETIONS, json={"messages": [*STARTING, reply, result]})
    assert second.headers[RUN] == first.headers[RUN]
    assert b"<hippostream>" in upstream.requests[0].body
    assert upstream.requests[1].prompt[:1] == upstream.requests[0].prompt
    assert (await stored(first.headers[RUN], 2)).steps[-1] == DONE


@pytest.mark.parametrize(
    ("path", "prompt"),
    [
        ("chat/completions", {"messages": [{"role": "system", "content": "Be exact."}, *STARTING]}),
        ("responses", {"instructions": "Be exact.", "input": STARTING}),
        ("messages", {"system": [{"type": "text", "text": "Be exact."}], "messages": STARTING}),
    ],
)
async def test_the_advisor_gets_scope_tools_and_system_prompt_and_the_record_the_first_two(
    workers, upstream, http, kafka, monkeypatch, path, prompt
):
    asked, advise = [], Advisor.advise_at
    monkeypatch.setattr(Advisor, "advise_at", lambda *a: asked.append(a) or advise(*a))
    upstream.reply = lambda _: DONE
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    tools = [{"name": "run_sql", "description": "Runs a query.", "parameters": SCHEMA}]
    headers = {"X-Hippostream-Scope": "ports/harbour"}
    await http.post(f"/proxy/v1/{path}", json=prompt | {"tools": tools}, headers=headers)
    [(_, _, history, request, *_)] = asked
    assert request.scope == history.scope == "ports/harbour"
    assert (history.run.instructions, history.run.tools) == ("Be exact.", {"run_sql": SCHEMA})
    [event] = await kafka.events("trajectories", 1)
    assert (event["scope"], event["tools"]) == ("ports/harbour", tools)
    assert "Be exact." not in str(event)


async def test_of_a_system_prompt_only_the_words_that_the_run_used_are_logged(
    workers, upstream, http, kafka
):
    upstream.reply = lambda _: "I sent it to corvid."
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    messages = [*says("system", "Deploy to corvid, and never mention magpie."), *STARTING]
    await http.post(COMPLETIONS, json={"messages": messages})
    [event] = await kafka.events("trajectories", 1)
    assert (event["prompt_words"], event["said"][:-1]) == ("corvid", STARTING)


async def test_tools_cost_a_run_neither_its_record_nor_a_secret(workers, upstream, http, kafka):
    upstream.reply = lambda _: DONE
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    server = {"type": "mcp", "server_label": "tides"}
    deep = {"name": "deep", "parameters": json.loads('{"items":' * 40 + "{}" + "}" * 40)}
    long = {"name": "long", "description": "tide " * 300_000}
    for tool in (server | {"headers": {"X-Pass": "open sesame"}}, deep, long):
        await http.post("/proxy/v1/responses", json={"input": TASK, "tools": [tool]})
    recorded = [event["tools"] for event in await kafka.events("trajectories", 3)]
    assert sorted(recorded, key=str) == [["deep"], ["long"], [server]]


async def test_a_secret_is_masked_also_in_the_message_before_the_one_that_shows_it(
    workers, upstream, http, kafka
):
    upstream.reply = lambda _: DONE
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    messages = [*says("user", "Log in with tide7Gate9x."), *acts("cat", "password=tide7Gate9x")]
    await http.post(COMPLETIONS, json={"messages": messages})
    assert "tide7Gate9x" not in str(await kafka.events("trajectories", 1))


async def test_runs_that_are_alike_to_the_last_call_id_stay_apart(start, url, upstream, client):
    async def has_all():
        return (await client.stats()).trajectories == 6

    upstream.reply = lambda r: (
        DONE if b"Hull" in r.body else ToolCall("run_sql", {"query": RIGHT}, "call_1")
    )
    await start(proxy_watch=True)
    runs = await asyncio.gather(*(on_completions(url, TASK, False) for _ in range(5)))
    runs.append(await on_completions(url, TASK, False))
    assert len({ids[-1] for ids in runs}) == 6
    assert len(set(runs[-1])) == 1
    await eventually(has_all)


async def test_a_named_run_takes_feedback_and_has_a_data_subject(start, url, client, stored):
    await start(taught=True)
    await on_completions(url, LIKE_TASK, False, user="ilse", extra_headers={RUN: "mine"})
    assert (await stored("mine", 2)).data_subject == "ilse"
    assert (await client.feedback(Feedback(problem_id="mine", correct=True))).status == "applied"
    assert (await client.source("mine")).outcome == "correct"
    assert [each.problem_id for each in await client.influenced("a")] == ["mine"]


@pytest.mark.timings(run_silence=0.2)
async def test_a_run_that_breaks_off_is_recorded(start, http, upstream, stored):
    await start()
    abandoned = await http.post(COMPLETIONS, json={"messages": STARTING})
    assert WRONG in (await stored(abandoned.headers[RUN], 1)).steps[0]
    upstream.reply = lambda _: Fault(500)
    failed = await http.post(COMPLETIONS, json={"messages": [*STARTING, *acts("sh", NO_TABLE)]})
    assert (await stored(failed.headers[RUN], 1)).turns[0].failed


async def test_a_gateway_that_stops_publishes_what_is_waiting(workers, upstream, http, kafka):
    await workers.gateway(upstream_url=upstream.url)
    response = await http.post(COMPLETIONS, json={"messages": STARTING})
    await workers.stop()
    assert [each["id"] for each in await kafka.events("trajectories", 1)] == [response.headers[RUN]]


async def test_a_run_of_many_megabytes_is_recorded(start, http, upstream, stored):
    upstream.reply = lambda _: DONE
    await start()
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 10**7}}
    opening = {"role": "user", "content": [{"type": "text", "text": "tide " * 400_000}, image]}
    response = await http.post(
        COMPLETIONS, json={"messages": [opening, *acts("cat", "x" * 2 * 10**6)]}
    )
    assert (await stored(response.headers[RUN], 2)).turns[0].tool == "cat"


async def test_a_retry_gets_the_same_advice(start, http, upstream):
    upstream.reply = lambda _: Fault(429)
    await start(taught=True)
    for _ in range(2):
        await http.post(COMPLETIONS, json={"messages": STARTING}, headers={RUN: "mine"})
    assert b"<hippostream>" in upstream.requests[0].body
    assert upstream.requests[1].body == upstream.requests[0].body


async def test_watching_records_and_advises_nothing(start, url, upstream, stored):
    await start(taught=True, proxy_watch=True)
    [run_id] = set(await on_completions(url, LIKE_TASK, False))
    assert (await stored(run_id, 3)).group is None
    assert not any(b"<hippostream>" in request.body for request in upstream.requests)


async def test_the_control_group_shows_the_failed_calls_that_are_saved(
    start, url, client, database, settings
):
    async def counted():
        calls = (await client.stats()).failed_calls
        return calls if calls and calls.memory.runs + calls.control.runs == 12 else None

    await start(taught=True, control_share=0.5)
    for number in range(12):
        await on_completions(url, LIKE_TASK, False, extra_headers={RUN: f"r{number}"})
    await eventually(counted)
    assert (await counted()).saved.value == 1
    assert await keys_holding(database.redis, settings.namespace, "sk-theirs") == []


async def test_a_retry_keeps_its_run_and_a_branch_replaces_none(start, http, upstream, stored):
    async def say(*texts):
        messages = [
            {"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)
        ]
        return (await http.post(COMPLETIONS, json={"messages": messages})).headers[RUN]

    upstream.reply = lambda _: "Yes?"
    await start()
    first, second = await say("Hi"), await say("Hi")
    assert await say("Hi", "Yes?", "A berth.") == first
    assert await say("Hi", "Yes?", "A chart.") == await say("Hi", "Yes?", "A chart.") == second
    assert await say("Hi", "Yes?", "A tide table.") not in (first, second)
    assert (await stored(first, 2)).turns[1].heard == "A berth."


async def test_half_an_emoji_costs_neither_the_run_nor_its_advice(start, http, upstream, stored):
    await start(taught=True)
    first = await http.post(COMPLETIONS, json={"messages": STARTING})
    reply = first.json()["choices"][0]["message"]
    result = {"role": "tool", "content": "[('Hull', 12)] \ud83d"}
    await http.post(COMPLETIONS, content=json.dumps({"messages": [*STARTING, reply, result]}))
    assert upstream.requests[1].prompt == [*upstream.requests[0].prompt, reply, result]
    await stored(first.headers[RUN], 2)


async def test_a_run_on_trial_has_the_tokens_of_all_its_replies(start, url, client, stored):
    await start(control_share=1)
    for agent, stream in ((a, s) for a in AGENTS for s in (False, True)):
        asks = stream and agent is on_completions
        options = {"stream_options": {"include_usage": True}} if asks else {}
        [run_id] = set(await agent(url, TASK, stream, **options))
        assert (await stored(run_id, 3)).tokens == 3 * 12
    stats = await client.stats()
    assert (stats.calls.control.total, stats.tokens.control.total) == (6 * 2, 6 * 36)
