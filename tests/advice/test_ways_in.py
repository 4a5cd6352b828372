"""Advice through the client, HTTP and the CLI, and what feedback on it does."""

import json

import pytest

from hippostream import Feedback, Settings, Trajectory
from tests.support.memory import APPLES, LIKE_APPLES
from tests.support.samples.agents import (
    FAILING,
    FIX,
    LIKE_TASK,
    OTHER_TASK,
    STARTING,
    TASK,
    WRONG,
    repaired,
    sql,
    teach,
)
from tests.support.samples.runs import says


async def test_http_gives_advice_and_failures_and_names_a_bad_request(workers, client, http):
    workers.stream()
    await workers.gateway()
    await teach(client)
    advice = (await http.post("/v1/advise", json={"messages": FAILING})).json()
    assert advice.keys() == {"advice", "trigger", "items", "group", "warnings"}
    assert FIX in advice["advice"]
    [failure] = (await http.get("/v1/failures", params={"tool": "run_sql"})).json()["failures"]
    assert (failure["repair"]["id"], failure["repair"]["text"]) == (
        advice["items"][0]["id"],
        "moorings",
    )
    for body, cause in (({}, "messages is required"), ({"messages": [{"role": "?"}]}, "unknown")):
        response = await http.post("/v1/advise", json=body)
        assert response.status_code == 400
        assert cause in response.json()["error"]["message"]


async def test_an_empty_memory_is_silent(client):
    assert (await client.advise(FAILING, run_id="r")).advice is None
    assert await client.failures() == []


async def test_the_cli_advises_lists_failures_and_mutes(workers, client, run, tmp_path):
    workers.stream()
    await teach(client)
    (so_far := tmp_path / "so_far.json").write_text(json.dumps(FAILING))
    assert FIX in (await run("advise", so_far)).stdout
    assert "no such table …" in (await run("failures")).stdout
    await run("mute", (await client.failures())[0].repair.id)
    await client.rebuild()
    assert FIX not in (await client.advise(FAILING)).advice
    assert "is not muted" in (await run("unmute", "oven", status=1)).stderr
    await run("unmute", *await client.muted())
    assert FIX in (await client.advise(FAILING)).advice


async def test_feedback_on_a_run_reaches_its_advice_and_its_side_of_the_trial(
    workers, client, http
):
    workers.stream()
    await workers.gateway(control_share=0.5)
    await teach(client)
    groups = []
    for number in range(16):
        asked = {"messages": FAILING, "run_id": f"r{number}"}
        groups.append((await http.post("/v1/advise", json=asked)).json()["group"])
        await client.feedback(Feedback(problem_id=f"r{number}", correct=groups[-1] == "control"))
    trial = (await client.stats()).trial
    assert trial.control.right == groups.count("control")
    assert trial.memory.wrong == groups.count("memory")
    [retired] = [each for each in await client.retired() if FIX in each.item.text]
    assert (await client.advise(FAILING)).advice is None
    await client.reinstate(retired.item.id)
    assert FIX in (await client.advise(FAILING)).advice


async def test_influenced_lists_a_callers_own_runs(workers, client, http):
    workers.stream()
    await workers.gateway()
    await client.remember(Trajectory(**APPLES))
    await http.post("/v1/recall", json={"text": LIKE_APPLES, "problem_id": "recalled"})
    [item] = await client.recall(LIKE_APPLES, limit=1)
    await client.feedback(Feedback(problem_id="used", correct=True, used=[item.id]))
    assert {each.problem_id for each in await client.influenced("apples")} == {"recalled", "used"}


async def test_the_workers_failure_pattern_holds_for_those_who_ask(workers, client):
    workers.stream(failure_pattern="^NACK")
    for task in (TASK, OTHER_TASK):
        await client.remember(Trajectory(messages=repaired(task, error="NACK 'berths'")))
    assert FIX in (await client.advise([*STARTING, *sql(WRONG, "NACK 'berths'")])).advice


@pytest.mark.slow
async def test_a_file_of_runs_is_replayed_with_no_service(spawn, tmp_path):
    works = [*says("user", TASK), *sql(WRONG, "[]")]
    runs = [repaired(), repaired(OTHER_TASK), repaired(LIKE_TASK), works]
    rows = [{"id": f"r{n}", "messages": each} for n, each in enumerate(runs)]
    (path := tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = spawn(
        Settings(redis="redis://127.0.0.1:1", kafka="127.0.0.1:1"), "eval", "--runs", path, "--json"
    )
    assert await command.status() == 0
    report = json.loads(command.stdout)
    assert (report["errors"], report["errors_seen_before"], report["errors_advised"]) == (3, 2, 1)
    assert (report["warned_rightly"], report["warned_wrongly"]) == (1, 1)
    assert 500 < report["characters"] < 5 * 800
