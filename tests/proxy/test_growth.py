"""A run reaches the log piece by piece, and is stored as if it had come whole."""

from itertools import cycle

import pytest

from hippostream import Trajectory
from hippostream.stack.ports import free_ports
from tests.proxy.agents import RUN, calling, counted
from tests.support.samples.agents import STARTING
from tests.support.samples.runs import says
from tests.support.servers.upstream import Fault
from tests.support.waiting import eventually

SECRET = "tide7Gate9x"
ANNS = {"X-Hippostream-Subject": "ann"}

either_name = pytest.mark.parametrize("named", [{}, {RUN: "mine"}], ids=["unnamed", "named"])


def selecting(count):
    return calling(*(f"SELECT {number}" for number in range(count)))


@either_name
async def test_each_message_is_logged_once_whichever_gateway_takes_it(
    start, another_gateway, step, upstream, stored, kafka, client, named
):
    await start()
    upstream.reply, messages = selecting(7), STARTING
    gateways = cycle(["", "", await another_gateway()])
    for number in range(8):
        run_id, messages = await step(messages, next(gateways), f"Berth {number}.", **named)
    run = await stored(run_id, 8)
    assert [
        each
        for piece in sorted(await kafka.events("trajectories", 8), key=lambda e: e["rank"])
        for each in piece["said"]
    ] == messages
    await client.remember(Trajectory(id="whole", tenant="other", messages=messages))
    assert run.turns == (await client.source("whole", tenant="other")).turns


async def test_a_result_that_an_unnamed_run_has_cleared_is_kept_and_not_sent_again(
    start, step, upstream, stored, kafka
):
    await start()
    upstream.reply, messages = selecting(3), STARTING
    for number in range(4):
        older = [m | {"content": "[cleared]"} if m["role"] == "tool" else m for m in messages[:-1]]
        run_id, messages = await step([*older, messages[-1]], result=f"Berth {number}.")
    results = [turn.result for turn in (await stored(run_id, 4)).turns[:3]]
    assert results == ["Berth 0.", "Berth 1.", "Berth 2."]
    assert "cleared" not in str(await kafka.events("trajectories", 4))


@either_name
async def test_a_failed_request_and_a_lost_reply_leave_no_trace_in_the_run(
    start, step, http, upstream, stored, named
):
    await start()
    upstream.reply = selecting(3)
    _, messages = await step(STARTING, **named)
    await step(messages, **named)
    replying, upstream.reply = upstream.reply, lambda _: Fault(500)
    await http.post("/proxy/v1/chat/completions", json={"messages": messages}, headers=named)
    upstream.reply = replying
    for _ in range(2):
        run_id, messages = await step(messages, **named)
    queries = [turn.arguments["query"] for turn in (await stored(run_id, 3)).turns[:2]]
    assert queries == ["SELECT 0", "SELECT 2"]


@either_name
@pytest.mark.parametrize("goes_on", [False, True])
async def test_a_request_for_a_summary_brings_a_runs_last_result_and_leaves_it_free_to_go_on(
    start, another_gateway, http, step, upstream, stored, named, goes_on
):
    await start()
    upstream.reply = selecting(1)
    run_id, messages = await step(STARTING, result="Berth 9.", **named)
    asking = says("user", "Your task is to create a detailed summary of the conversation so far.")
    url = f"{await another_gateway()}/proxy/v1/chat/completions"
    await http.post(url, json={"messages": [*messages, *asking]}, headers=named)
    if goes_on:
        assert (await step([*messages, *says("user", "Go on.")], **named))[0] == run_id
    run = await stored(run_id, 1 + goes_on)
    assert (run.turns[0].result, "summary" in run.model_dump_json()) == ("Berth 9.", False)


@pytest.mark.timings(unpublished_patience=0.1)
async def test_what_a_killed_gateway_has_answered_is_published_by_a_stream_worker(
    workers, spawn, settings, step, upstream, stored, holding
):
    changes = {"kafka": f"127.0.0.1:{free_ports(1)[0]}", "upstream_url": upstream.url}
    gateway = spawn(settings.model_copy(update=changes | {"proxy_deadline_s": 30}), "gateway")
    await gateway.ready()
    upstream.reply, messages = selecting(2), STARTING
    for _ in range(3):
        run_id, messages = await step(messages)
    gateway.process.kill()
    await gateway.status()
    workers.stream()
    await stored(run_id, 3)

    async def is_let_go():
        return not any("unpublished" in key for key in await holding(run_id))

    await eventually(is_let_go)


@either_name
async def test_a_secret_is_masked_where_another_gateway_sees_it_repeated(
    start, another_gateway, step, upstream, stored, kafka, holding, named
):
    await start()
    upstream.reply, other = selecting(3), await another_gateway()
    _, messages = await step(STARTING, result=f"password={SECRET}", **named)
    _, messages = await step(messages, result=f"{SECRET} was refused", **named)
    _, messages = await step(messages, other, result=f"{SECRET} again", **named)
    run_id, _ = await step(messages, **named)
    await stored(run_id, 4)
    assert SECRET not in str(await kafka.events("trajectories", 4))
    assert await holding(SECRET) == []


@either_name
async def test_a_secret_that_is_recognised_late_is_taken_out_of_redis(
    start, step, upstream, stored, kafka, holding, named
):
    await start()
    upstream.reply, before = selecting(2), counted("runs", result="rewritten")
    _, messages = await step(
        says("user", f"Log in with {SECRET}."), result=f"password={SECRET}", **named
    )
    await kafka.records("receipts", 1)
    assert await holding(SECRET)
    for _ in range(2):
        run_id, messages = await step(messages, **named)
    assert (await stored(run_id, 3)).problem == "Log in with [masked password]."
    assert await holding(SECRET) == []
    assert counted("runs", result="rewritten") == before + 1


@either_name
async def test_so_is_one_that_only_a_failed_request_has_brought_unmasked(
    start, another_gateway, step, http, upstream, stored, kafka, holding, named
):
    await start()
    upstream.reply = selecting(1)
    _, messages = await step(STARTING, result=f"Log in with {SECRET}.", **named)
    upstream.reply = lambda _: Fault(429)
    await http.post("/proxy/v1/chat/completions", json={"messages": messages}, headers=named)
    await kafka.records("receipts", 2)
    assert await holding(SECRET)
    upstream.reply, other = calling(f"connect password={SECRET}"), await another_gateway()
    for _ in range(2):
        run_id, messages = await step(messages, other, **named)
    await stored(run_id, 3)
    assert await holding(SECRET) == []


async def test_advice_is_not_put_back_after_its_tenants_removal(start, step, upstream, client):
    await start(taught=True)
    _, messages = await step(STARTING)
    await client.remove_tenant("default")
    await step(messages)
    assert [b"<hippostream>" in each.body for each in upstream.requests] == [True, False]


@pytest.mark.parametrize(
    "take_out",
    [lambda client: client.forget("ann"), lambda client: client.remove_tenant("default")],
    ids=["forgotten", "removed"],
)
async def test_pieces_that_wait_for_kafka_or_for_more_go_with_their_owner(
    start, workers, step, upstream, kafka, client, holding, take_out
):
    await start()
    cut_off = f"127.0.0.1:{free_ports(1)[0]}"
    await workers.gateway(
        gateway=cut_off,
        kafka=f"127.0.0.1:{free_ports(1)[0]}",
        upstream_url=upstream.url,
        proxy_deadline_s=30,
    )
    upstream.reply = selecting(2)
    for to in ("", f"http://{cut_off}"):
        await step(says("user", "Find the Marigold."), to, **ANNS)
    await kafka.records("receipts", 1)
    assert len([each for each in await client.remains("Marigold") if each.service == "Redis"]) == 2
    await take_out(client)
    assert await holding("Marigold") == []


async def test_a_run_that_goes_on_after_its_tenants_removal_is_published_anew(
    start, step, upstream, stored, kafka, client
):
    await start()
    upstream.reply = selecting(1)
    _, messages = await step(STARTING)
    await kafka.records("receipts", 1)
    await client.remove_tenant("default")
    run_id, _ = await step(messages)
    await stored(run_id, 2)


@pytest.mark.parametrize("source", ["log", "export"])
async def test_a_run_goes_on_after_a_rebuild(
    start, step, upstream, stored, kafka, client, tmp_path, source
):
    await start()
    upstream.reply, messages = selecting(2), STARTING
    for _ in range(2):
        run_id, messages = await step(messages)
    await kafka.records("receipts", 2)
    export = tmp_path / "export" if source == "export" else None
    if export:
        assert (await client.export(export))["piece"] == 2
    await client.rebuild(from_export=export)
    assert len((await client.source(run_id)).steps) == 2
    await step(messages)
    await stored(run_id, 3)
    assert [len(each["said"]) for each in await kafka.events("trajectories", 3)] == [2, 2, 2]


async def test_a_run_that_is_under_way_has_its_place_in_the_quota(workers, step, upstream, kafka):
    workers.stream(max_sources=1)
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    upstream.reply = selecting(2)
    first, messages = await step(STARTING)
    await kafka.records("receipts", 1)
    second, _ = await step(says("user", "Count the gulls."))
    await kafka.records("receipts", 2)
    await step(messages)
    statuses = {(each["event_id"], each["status"]) for each in await kafka.events("receipts", 3)}
    assert statuses == {(first, "applied"), (second, "rejected"), (first, "indexed")}
