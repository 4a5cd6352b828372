import pytest

from tests.support.samples.agents import FAILING, LESSON_RUNS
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
            for each in LESSON_RUNS:
                await client.remember(each)
            await eventually(advises)

    return start
