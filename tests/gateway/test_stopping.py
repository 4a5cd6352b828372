import asyncio

import httpx2


async def test_a_request_that_outlasts_its_gateway_is_told_to_try_again(workers, http, kafka):
    await workers.gateway()
    waiting = asyncio.create_task(http.post("/v1/problems", json={"problem": "Anybody there?"}))
    await kafka.records("problems", 1)
    await workers.stop()
    response = await waiting
    assert (response.status_code, response.json()["error"]["retryable"]) == (503, True)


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
