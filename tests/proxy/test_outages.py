"""The proxy fails open."""

import os
import signal
from contextlib import contextmanager

import pytest
from prometheus_client import REGISTRY

from hippostream import Client
from hippostream.stack.ports import free_ports
from hippostream.stack.servers import redis_server
from tests.proxy.agents import RUN, on_completions
from tests.support.samples.agents import FAILING, LESSON_RUNS, STARTING, TASK
from tests.support.waiting import eventually

COMPLETIONS = "/proxy/v1/chat/completions"


def counted(name, **labels):
    return REGISTRY.get_sample_value(f"hippostream_proxy_{name}_total", labels) or 0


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
    for each in LESSON_RUNS:
        await own_redis.remember(each)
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
    await eventually(lambda: counted("runs", result="delayed") == before + 1)
