import pytest

from tests.support.memory import APPLES


@pytest.mark.parametrize(
    "messages",
    [
        [{"role": "user", "content": "Hello?"}, {"content": "It has no role."}],
        [{"role": "user", "content": "Hello?"}, {"role": "narrator", "content": "Meanwhile."}],
        [{"role": "user", "content": "Nobody has replied."}],
    ],
)
async def test_a_batch_with_a_run_that_a_worker_would_refuse_publishes_nothing(
    workers, http, client, messages
):
    await workers.gateway()
    response = await http.post("/v1/trajectories", json=[APPLES, {"messages": messages}])
    assert response.status_code == 400
    assert response.json()["error"]["message"].startswith("event 1: ")
    assert (await client.activity())["trajectories"].lag == 0
