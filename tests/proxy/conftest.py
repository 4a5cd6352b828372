import pytest

from tests.proxy.agents import RUN
from tests.support.samples.agents import FAILING, NO_TABLE, teach
from tests.support.waiting import eventually


@pytest.fixture
def start(workers, upstream, client, http):
    """Starts a stream worker and a gateway. With `taught`, two runs have shown the fix."""

    async def start(taught=False, **changes):
        async def advises():
            return (await http.post("/v1/advise", json={"messages": FAILING})).json()["advice"]

        workers.stream()
        await workers.gateway(**{"upstream_url": upstream.url, "proxy_deadline_s": 30} | changes)
        if taught:
            await teach(client)
            await eventually(advises)

    return start


@pytest.fixture
def url(settings):
    return f"http://{settings.gateway}/proxy"


@pytest.fixture
def stored(client):
    """Waits until a run is stored with so many steps, and returns it."""

    async def stored(run_id, steps, tenant="default"):
        async def is_there():
            source = await client.source(run_id, tenant=tenant)
            return source and len(source.steps) == steps

        await eventually(is_there)
        return await client.source(run_id, tenant=tenant)

    return stored


@pytest.fixture
def step(http):
    async def step(messages, to="", result=NO_TABLE, **headers):
        """Gives the run's id, and the messages of its next request."""
        response = await http.post(
            f"{to}/proxy/v1/chat/completions", json={"messages": messages}, headers=headers
        )
        reply = response.json()["choices"][0]["message"]
        ids = [call["id"] for call in reply.get("tool_calls", ())]
        results = [{"role": "tool", "tool_call_id": id_, "content": result} for id_ in ids]
        return response.headers[RUN], [*messages, reply, *results]

    return step
