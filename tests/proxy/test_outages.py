"""The proxy fails open."""

import asyncio
import os
import signal
import threading
from contextlib import contextmanager

import pytest

from hippostream import Client, Outage
from hippostream.memory.store.side.runs import RunStore
from hippostream.proxy.deadline import Deadline
from hippostream.proxy.masking import masked
from hippostream.stack.ports import free_ports
from hippostream.stack.servers import redis_server
from tests.proxy.agents import RUN, counted, on_completions
from tests.support.samples.agents import FAILING, STARTING, TASK, teach
from tests.support.samples.runs import acts
from tests.support.servers.upstream import DONE
from tests.support.waiting import eventually

COMPLETIONS = "/proxy/v1/chat/completions"


@contextmanager
def frozen(process_id):
    os.kill(process_id, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process_id, signal.SIGCONT)


@pytest.fixture
async def own_redis(settings, tmp_path):
    [port] = free_ports(1)
    own = settings.model_copy(update={"redis": f"redis://127.0.0.1:{port}"})
    async with redis_server(tmp_path, port), Client(own) as client:
        yield client


async def test_with_redis_frozen_requests_are_answered_and_keys_still_checked(
    own_redis, workers, upstream, http
):
    memory, redis = await own_redis.memory(), own_redis.settings.redis
    secret, _ = await memory.api_keys.create("default", "write")
    revoked, key = await memory.api_keys.create("default", "write")
    await memory.api_keys.revoke(key.id)
    workers.stream(redis=redis)
    await teach(own_redis)
    await workers.gateway(redis=redis, upstream_url=upstream.url, proxy_deadline_s=0.5)

    async def post(messages, key=secret):
        return await http.post(
            COMPLETIONS, json={"messages": messages}, headers={"X-Hippostream-Key": key}
        )

    async def advised():
        response = await post(STARTING)
        return b"<hippostream>" in upstream.requests[-1].body and responses.append(response) is None

    responses = []
    await eventually(advised)
    reply, skipped = (
        responses[0].json()["choices"][0]["message"],
        counted("skipped", part="advice", cause="outage"),
    )
    result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "[]"}
    with frozen((await memory.database.info())[0]["process_id"]):
        assert (await post(STARTING, revoked)).status_code == 401
        assert (await post(FAILING)).status_code == 200
        assert b"<hippostream>" not in upstream.requests[-1].body
        assert (await post([*STARTING, reply, result])).headers[RUN] == responses[0].headers[RUN]
        assert b"<hippostream>" in upstream.requests[-1].body
    assert counted("skipped", part="advice", cause="outage") == skipped + 2
    await eventually(advised)
    await workers.stop()


async def test_without_kafka_requests_are_answered_and_the_delay_is_counted(
    workers, upstream, settings
):
    before = counted("runs", result="delayed")
    await workers.gateway(kafka=f"127.0.0.1:{free_ports(1)[0]}", upstream_url=upstream.url)
    assert len(await on_completions(f"http://{settings.gateway}/proxy", TASK, True)) == 3
    await eventually(lambda: counted("runs", result="delayed") == before + 3)


async def test_a_missed_deadline_is_held_only_against_its_owner_and_all_work_is_done(monkeypatch):
    async def work(name):
        await released.wait()
        done.add(name)

    monkeypatch.setattr("hippostream.proxy.deadline._SHARE_WHILE_STUCK", 0)
    deadline, released, done = Deadline(3600), asyncio.Event(), set()
    with pytest.raises(Outage):
        await deadline.wait(work("slow"), "hers", until=0)
    with pytest.raises(Outage):
        await deadline.wait(work("link"), "hers")
    asyncio.get_running_loop().call_later(0.05, released.set)
    await deadline.wait(work("his"), "his")
    assert done == {"slow", "link", "his"}


async def test_thirty_long_runs_that_are_being_masked_do_not_hold_up_another_tenant(
    start, step, upstream, kafka, monkeypatch
):
    def stuck(wanted, *arguments):
        if len(wanted) > 100:
            may_go.wait(120)
        return masked(wanted, *arguments)

    may_go, long_run = threading.Event(), STARTING + acts("ls", "berths") * 100
    await start(taught=True)
    monkeypatch.setattr("hippostream.proxy.recorder.masked", stuck)
    crowd = [step(long_run, **{"X-Hippostream-Tenant": "crowd"}) for _ in range(30)]
    crowding = asyncio.gather(*crowd)
    try:
        await eventually(lambda: len(upstream.requests) == 30)
        _, messages = await step(STARTING, result="berth " * 10_000)
        run_id, _ = await step(messages)
        assert b"<hippostream>" in upstream.requests[-1].body
        await eventually(
            lambda: [e["id"] for e in kafka.seen_events("trajectories")].count(run_id) == 2
        )
        assert not crowding.done()
    finally:
        may_go.set()
        await crowding


async def test_a_run_that_is_found_after_the_deadline_stays_one_run(
    workers, another_gateway, upstream, http, kafka, monkeypatch
):
    async def late(*arguments):
        await eventually(lambda: len(upstream.requests) == 2)
        try:
            return await claim(*arguments)
        finally:
            has_claimed.set()

    other, claim, has_claimed = await another_gateway(), RunStore.claim, threading.Event()
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=0.2)
    upstream.reply = lambda _: DONE
    first = await http.post(other + COMPLETIONS, json={"messages": STARTING})
    monkeypatch.setattr(RunStore, "claim", late)
    upstream.reply = lambda _: has_claimed.wait(60) and DONE
    messages = [*STARTING, first.json()["choices"][0]["message"], *STARTING]
    await http.post(COMPLETIONS, json={"messages": messages})
    assert {each["id"] for each in await kafka.events("trajectories", 2)} == {first.headers[RUN]}


async def test_a_gateway_that_stops_lets_a_reply_finish(workers, upstream, http, kafka, caplog):
    may_reply = threading.Event()
    upstream.reply = lambda _: may_reply.wait(60) and DONE
    caplog.set_level("INFO")
    await workers.gateway(upstream_url=upstream.url, proxy_drain_s=77)
    asking = asyncio.create_task(http.post(COMPLETIONS, json={"messages": STARTING}))
    await eventually(lambda: upstream.requests)
    stopping = asyncio.create_task(workers.stop())
    await eventually(lambda: "up to 77 s" in caplog.text)
    may_reply.set()
    await stopping
    assert DONE in (await asking).text
    assert len(await kafka.events("trajectories", 1)) == 1
