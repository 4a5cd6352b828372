import json

import pytest

from hippostream.runs.own_advice import OPENING
from tests.sdk.frameworks import FRAMEWORKS, failures, noting, prompts
from tests.support.samples.agents import LIKE_TASK, RIGHT, TASK, WRONG
from tests.support.servers.upstream import DONE


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize("way", ["async", "streamed"])
async def test_the_second_run_is_advised_of_the_first_ones_repair(framework, way, tenant, upstream):
    queries = []
    url, headers = f"{tenant.url}/proxy/v1", {"X-Hippostream-Tenant": tenant.name}
    agent = framework(url, headers=headers, tool=noting(queries))
    for count, task in enumerate([TASK, LIKE_TASK], 1):
        reply, history = await agent.ask(task, way)
        assert await tenant.holds(count) == count
    assert reply == DONE
    assert queries == [WRONG, RIGHT, RIGHT]
    assert {bool(seen.json.get("stream")) for seen in upstream.requests} == {way == "streamed"}
    run_ids = {item["source_id"] for item in tenant.memory.recall(TASK, limit=10)}
    runs = sorted([await tenant.run(each) for each in run_ids], key=lambda run: -len(run["steps"]))
    assert [failures(run) for run in runs] == [[True, False], [False]]
    assert [(run["problem"], run["steps"][-1]) for run in runs] == [(TASK, DONE), (LIKE_TASK, DONE)]
    assert "earlier runs" not in json.dumps(runs)
    assert OPENING not in str(history)

    *_, advised, later = prompts(upstream)
    assert OPENING in str(advised[-1])
    assert later[: len(advised)] == advised
