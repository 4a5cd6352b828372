"""The demo's third customer is spared what the first two stumbled on."""

from hippostream.cli.demo_agent import run_agents


async def test_the_third_run_is_told_at_its_start_and_does_not_fail(workers, client):
    workers.stream()
    *earlier, third = await run_agents(client, "agents")
    for run in earlier:
        assert run.advice is None
        assert "FOREIGN KEY constraint failed" in run.calls[0][1]
    assert "register_boat(boat_id=" in third.advice
    assert "4471" not in third.advice
    assert "2093" not in third.advice
    assert [result for _, result in third.calls] == ["Registered.", "Booked berth 3."]
