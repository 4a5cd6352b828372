import asyncio


async def test_a_request_that_outlasts_its_gateway_is_told_to_try_again(workers, http, kafka):
    await workers.gateway()
    waiting = asyncio.create_task(http.post("/v1/problems", json={"problem": "Anybody there?"}))
    await kafka.records("problems", 1)
    await workers.stop()
    response = await waiting
    assert (response.status_code, response.json()["error"]["retryable"]) == (503, True)
