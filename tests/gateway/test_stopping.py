import asyncio
import threading

import httpx2

from tests.support.samples.agents import STARTING
from tests.support.waiting import eventually


async def test_a_request_that_outlasts_its_gateway_is_told_to_try_again(workers, http, kafka):
    await workers.gateway()
    waiting = asyncio.create_task(http.post("/v1/problems", json={"problem": "Anybody there?"}))
    await kafka.records("problems", 1)
    await workers.stop()
    response = await waiting
    assert (response.status_code, response.json()["error"]["retryable"]) == (503, True)


async def test_so_is_one_whose_model_outlasts_the_time_to_drain(workers, http, upstream):
    is_over = threading.Event()
    upstream.reply = lambda _: is_over.wait(120) and "Too late."
    await workers.gateway(upstream_url=upstream.url, proxy_drain_s=1)
    asking = http.post("/proxy/v1/chat/completions", json={"messages": STARTING, "stream": True})
    waiting = asyncio.create_task(asking)
    await eventually(lambda: upstream.requests)
    await workers.stop()
    response = await waiting
    is_over.set()
    assert (response.status_code, "ask again" in response.text) == (503, True)


async def test_a_callers_idle_connection_outlasts_the_five_seconds_of_its_pool(workers, settings):
    await workers.gateway()
    patient = httpx2.Limits(keepalive_expiry=None)
    async with httpx2.AsyncClient(
        base_url=f"http://{settings.gateway}", limits=patient, timeout=120, trust_env=False
    ) as http:

        async def own_address():
            response = await http.get("/v1/stats")
            return response.extensions["network_stream"].get_extra_info("client_addr")

        first = await own_address()
        await asyncio.sleep(6)
        assert await own_address() == first
