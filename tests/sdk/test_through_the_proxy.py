import json

import pytest

from hippostream.runs.own_advice import OPENING
from tests.sdk.frameworks import FRAMEWORKS, failures, noting, prompts
from tests.support.samples.agents import LIKE_TASK, OTHER_TASK, RIGHT, TASK, WRONG
from tests.support.servers.upstream import DONE


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize("way", ["async", "streamed"])
async def test_a_third_run_is_advised_of_the_repair_that_two_made(framework, way, tenant, upstream):
    queries = []
    url, headers = f"{tenant.url}/proxy/v1", {"X-Hippostream-Tenant": tenant.name}
    agent = framework(url, headers=headers, tool=noting(queries))
    for count, task in enumerate([TASK, OTHER_TASK, LIKE_TASK], 1):
        reply, history = await agent.ask(task, way)
        assert await tenant.holds(count) == count
    assert reply == DONE
    assert queries == [WRONG, RIGHT, WRONG, RIGHT, RIGHT]
    assert {bool(seen.json.get("stream")) for seen in upstream.requests} == {way == "streamed"}
    runs = await tenant.runs(3)
    assert {run["problem"]: (failures(run), run["steps"][-1]) for run in runs} == {
        TASK: ([True, False], DONE),
        OTHER_TASK: ([True, False], DONE),
        LIKE_TASK: ([False], DONE),
    }
    assert "earlier runs" not in json.dumps(runs)
    assert OPENING not in str(history)

    *_, advised, later = prompts(upstream)
    assert OPENING in str(advised[-1])
    assert later[: len(advised)] == advised
