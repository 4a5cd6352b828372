"""A request reaches its own provider, in any of its forms, and our advice never breaks it."""

import gzip
import json
from contextlib import closing

import pytest
import websockets
from backports import zstd

from hippostream import Settings
from hippostream.operations.doctor.checks import examine
from hippostream.proxy.upstreams import NotRelayed, upstream_url
from tests.proxy.agents import AGENTS, RUN, counted, on_completions, on_messages
from tests.support.samples.agents import FAILING, LIKE_TASK, RIGHT, STARTING, WRONG
from tests.support.samples.runs import says
from tests.support.servers.http_stub import http_stub
from tests.support.servers.scripted_llm import Fault
from tests.support.servers.strict import in_order, only_growing
from tests.support.servers.upstream import DONE, ScriptedUpstream, ToolCall, harbour_model
from tests.support.waiting import eventually

OPENAI, ANTHROPIC, OWN = (
    "https://api.openai.com/v1",
    "https://api.anthropic.com/v1",
    "http://own/v1",
)
CLAUDE = {"anthropic-version": "2023-06-01", "x-api-key": "sk-ant-1"}
STALE = Fault(400, "messages.1.content.0: The block is bound to a different conversation.")


@pytest.mark.parametrize(
    ("configured", "path", "headers", "chosen"),
    [
        ({"upstream_url": OPENAI, "anthropic_upstream_url": ANTHROPIC}, "models", {}, OPENAI),
        ({"upstream_url": OPENAI, "anthropic_upstream_url": ANTHROPIC}, "files", CLAUDE, ANTHROPIC),
        ({"upstream_url": ANTHROPIC}, "messages", CLAUDE, ANTHROPIC),
        ({"upstream_url": ANTHROPIC}, "models", {"authorization": "Bearer sk-ant-1"}, ANTHROPIC),
        ({"upstream_url": OWN}, "messages", CLAUDE, OWN),
        ({"upstream_url": OPENAI}, "messages", {"x-api-key": "1"}, None),
        ({"upstream_url": ANTHROPIC}, "responses", {"authorization": "Bearer sk-1"}, None),
        ({"anthropic_upstream_url": ANTHROPIC}, "responses", {}, None),
        ({"llm_url": OWN}, "messages", CLAUDE, None),
    ],
)  # fmt: skip
def test_no_key_goes_to_another_provider(configured, path, headers, chosen):
    """It only chooses the address, and sends nothing."""
    raw = [(name.encode(), value.encode()) for name, value in headers.items()]
    scope = {"raw_path": f"/proxy/v1/{path}".encode(), "query_string": b"", "headers": raw}
    settings = Settings.model_construct(**configured)
    if chosen:
        assert str(upstream_url(scope, settings)) == f"{chosen}/{path}"
    else:
        with pytest.raises(NotRelayed, match="UPSTREAM_URL"):
            upstream_url(scope, settings)


async def test_one_gateway_serves_both_providers_and_no_websocket(workers, upstream, url):
    with closing(ScriptedUpstream()) as second:
        await workers.gateway(upstream_url=upstream.url, anthropic_upstream_url=second.url)
        await on_completions(url, LIKE_TASK, False)
        await on_messages(url, LIKE_TASK, False)
    with pytest.raises(websockets.InvalidStatus, match="426"):
        await websockets.connect(f"{url.replace('http', 'ws')}/v1/responses", proxy=None)
    assert {each.path for each in upstream.requests} == {"/v1/chat/completions"}
    assert {each.path for each in second.requests} == {"/v1/messages"}


async def test_azures_paths_and_compressed_bodies_are_advised_and_recorded(
    start, http, upstream, stored
):
    upstream.reply = lambda _: DONE
    await start(taught=True)
    for path, encoding, compress in [
        ("deployments/mine/chat/completions?api-version=1", "identity", bytes),
        ("openai/deployments/mine/chat/completions", "gzip", gzip.compress),
        ("chat/completions", "zstd", zstd.compress),
    ]:
        body = compress(json.dumps({"messages": FAILING}).encode())
        headers = {"content-encoding": encoding}
        response = await http.post(f"/proxy/v1/{path}", content=body, headers=headers)
        seen = upstream.requests[-1]
        assert (seen.path, seen.headers["content-encoding"]) == (f"/v1/{path}", None)
        assert "<hippostream>" in seen.json["messages"][-1]["content"]
        await stored(response.headers[RUN], 2)


async def test_what_cannot_be_read_passes_as_it_is_and_the_doctor_says_so(workers, http, settings):
    async def has_noticed():
        async for finding in examine(settings):
            if finding.check == "proxy":
                return finding.status == "warning" and expected in finding.message
        return False

    expected = "1 conversations passed unread, in an API that it does not know. 2 requests or"
    requests = [
        ("responses", "zstd", zstd.compress(b" " * (64 * 2**20 + 1))),
        ("responses", "br", b"\x0b\x00"),
        ("models/m:generateContent", "identity", b'{"contents": []}'),
        ("embeddings", "identity", b'{"input": "tide"}'),
    ]
    with http_stub() as (address, seen):
        await workers.gateway(upstream_url=address)
        for path, name, body in requests:
            await http.post(f"/proxy/v1/{path}", content=body, headers={"content-encoding": name})
    assert [(h["content-encoding"], body) for h, body in seen] == [each[1:] for each in requests]
    await eventually(has_noticed)


async def test_strict_upstreams_accept_every_request(start, url, upstream):
    def heedless(_):
        return ToolCall("run_sql", {"query": query}) if (query := next(calls, None)) else DONE

    await start(taught=True)
    for agent in AGENTS:
        calls, upstream.requests = iter([WRONG, "SELECT 1", RIGHT]), []
        upstream.reply = in_order(only_growing(heedless))
        await agent(url, LIKE_TASK, True)
        assert [each.body.count(b"<hippostream>") for each in upstream.requests] == [1, 2, 2, 2]


async def test_later_turns_leave_the_history_as_it_was(start, another_gateway, http, upstream):
    upstream.reply, messages = in_order(only_growing(lambda _: DONE)), []
    await start(taught=True)
    for to in ("", await another_gateway(), ""):
        messages += STARTING
        response = await http.post(f"{to}/proxy/v1/chat/completions", json={"messages": messages})
        messages.append(response.json()["choices"][0]["message"])
    assert [b"<hippostream>" in each.body for each in upstream.requests] == [True] * 3


async def test_a_request_that_is_refused_with_advice_goes_again_without(start, url, upstream):
    def model(request):
        is_advised = "<hippostream>" in str(request.json["messages"][2:])
        return Fault(400) if is_advised else next(replies)

    replies = iter([ToolCall("run_sql", {"query": q}) for q in (WRONG, RIGHT)] + [DONE])
    upstream.reply, before = model, counted("skipped", part="advice", cause="refused")
    await start(taught=True)
    await on_messages(url, LIKE_TASK, True)
    assert [each.body.count(b"<hippostream>") for each in upstream.requests] == [1, 2, 1, 1]
    assert counted("skipped", part="advice", cause="refused") == before + 1


async def test_a_refusal_that_advice_did_not_cause_reaches_the_caller(start, http, upstream):
    upstream.reply = lambda _: Fault(400, "no such model")
    await start(taught=True)
    response = await http.post("/proxy/v1/chat/completions", json={"messages": STARTING})
    assert (response.status_code, response.json()["error"]["message"]) == (400, "no such model")
    assert len(upstream.requests) == 2


@pytest.mark.parametrize("thinking", ["adaptive", "enabled"])
async def test_a_retraction_takes_advice_out_in_a_way_that_signed_thinking_allows(
    start, http, upstream, client, thinking
):
    def model(request):
        may_drop = b"drop_block" in request.body and "binding" in request.headers["anthropic-beta"]
        is_stale = b"signature" in request.body and b"<hippostream>" not in request.body
        return STALE if is_stale and not may_drop else DONE

    async def go_on():
        body = {"messages": messages, "thinking": {"type": thinking}}
        response = await http.post("/proxy/v1/messages", json=body, headers={"anthropic-beta": "a"})
        messages.append({"role": "assistant", "content": response.json()["content"]})
        messages.extend(says("user", "Go on."))

    upstream.reply, messages = model, [*STARTING]
    await start(taught=True)
    await go_on()
    await client.retract("a")
    await go_on()
    await go_on()
    assert [b"<hippostream>" in each.body for each in upstream.requests] == [True] + [False] * 3
    assert (b"signature" in upstream.requests[-1].body) == (thinking == "adaptive")


async def test_a_result_for_the_providers_own_program_gets_no_advice(start, http, upstream):
    upstream.reply = harbour_model
    await start(taught=True)
    for caller, is_advised in (("direct", True), ("code_execution", False)):
        call = {"type": "tool_use", "id": caller, "name": "run_sql", "input": {"query": WRONG}}
        result = {"type": "tool_result", "tool_use_id": caller, "content": FAILING[-1]["content"]}
        called = says("assistant", [call | {"caller": {"type": caller}}])
        messages = [*STARTING, *called, *says("user", [result])]
        await http.post("/proxy/v1/messages", json={"messages": messages})
        assert (b"<hippostream>" in upstream.requests[-1].body) is is_advised


@pytest.mark.parametrize("is_refused", [False, True])
async def test_a_run_and_its_branch_count_as_told_only_what_the_model_saw(
    start, http, upstream, client, is_refused
):
    async def told(messages):
        response = await http.post("/proxy/v1/chat/completions", json={"messages": messages})
        run = await (await client.memory()).runs.get("default", response.headers[RUN])
        return bool(run.told)

    upstream.reply = lambda r: Fault(400) if is_refused and b"<hippostream>" in r.body else DONE
    await start(taught=True)
    assert await told(STARTING) != is_refused
    for words in ("Go on.", "And Leith?"):
        assert await told(STARTING + says("assistant", DONE) + says("user", words)) != is_refused
