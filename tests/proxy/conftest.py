import pytest

from hippostream import Trajectory
from tests.support.samples.agents import FAILING, repaired
from tests.support.waiting import eventually


@pytest.fixture
def start(workers, upstream, client, http):
    """Starts a stream worker and a gateway. With `taught`, one run has shown the repair."""

    async def start(taught=False, **changes):
        async def advises():
            return (await http.post("/v1/advise", json={"messages": FAILING})).json()["advice"]

        workers.stream()
        await workers.gateway(**{"upstream_url": upstream.url, "proxy_deadline_s": 30} | changes)
        if taught:
            await client.remember(Trajectory(id="teacher", messages=repaired()))
            await eventually(advises)

    return start
