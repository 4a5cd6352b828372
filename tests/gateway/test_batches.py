from unittest.mock import Mock

import pytest

from hippostream.runs import reader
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


async def test_a_run_is_read_once_by_the_gateway_and_once_by_the_worker(workers, http, monkeypatch):
    readings = Mock(wraps=reader.read_parts)
    monkeypatch.setattr(reader, "read_parts", readings)
    await workers.gateway()
    workers.stream()
    messages = [
        {"role": "user", "content": "Which berths are free?"},
        {"role": "assistant", "tool_calls": [{"name": "list_berths", "arguments": {}}]},
        {"role": "tool", "content": "Berth 4"},
    ]
    response = await http.post("/v1/trajectories?wait=true", json={"messages": messages})
    assert response.json()["status"] == "indexed"
    assert readings.call_count == 2
