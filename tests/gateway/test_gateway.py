import asyncio
import json
import re
import sys
from pathlib import Path

import pytest

from hippostream import HippostreamError
from hippostream.gateway.access import guard
from hippostream.gateway.server import run_gateway
from hippostream.kafka import inbox
from hippostream.memory.model.utility import group_of
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES
from tests.support.samples.documents import DIRECTOR, FILM, QUESTION
from tests.support.samples.runs import REBOOKING
from tests.support.waiting import eventually


def code(response):
    return response.status_code, response.json()["error"]["code"]


async def test_events_are_published_singly_or_in_batches_and_recalled(workers, http, kafka):
    workers.stream()
    await workers.gateway()
    accepted = await http.post("/v1/trajectories", json=CIRCLE)
    assert accepted.status_code == 202
    assert accepted.json() == {"ids": ["circle"], "warnings": []}
    assert (await kafka.events("receipts", 1))[0]["status"] == "indexed"
    batch = (await http.post("/v1/documents?wait=true", json=[FILM, DIRECTOR])).json()
    assert [(r["event_id"], r["status"]) for r in batch["receipts"]] == [
        ("film", "indexed"),
        ("director", "indexed"),
    ]
    await http.post("/v1/trajectories?wait=true", json={"id": "a/b c", "messages": REBOOKING})

    facts = await http.post("/v1/recall", json={"text": QUESTION, "kind": "passage", "limit": 2})
    assert [item["source_id"] for item in facts.json()["items"]] == ["film", "director"]
    next_steps = await http.post("/v1/recall", json={"messages": REBOOKING[:12], "kind": "step"})
    item = next_steps.json()["items"][0]
    assert item["tool"] == "mail_receipt"

    verdict = {"problem_id": "mine", "correct": False, "used": [item["id"]]}
    assert (await http.post("/v1/feedback?wait=true", json=verdict)).json()["status"] == "applied"
    assert (await http.get("/v1/sources/a%2Fb%20c")).json()["items"][-1]["wrong"] == 1
    assert (await http.get("/v1/sources/film")).json()["items"][0]["text"] == FILM["text"]
    await http.post("/v1/retractions?wait=true", json={"source_id": "film"})
    assert code(await http.get("/v1/sources/film")) == (404, "unknown_source")
    assert (await http.get("/v1/stats")).json()["documents"] == 1


async def test_an_answer_is_waited_for_or_fetched_or_followed(workers, http):
    await workers.everything()
    async with http.stream("GET", "/v1/answers") as stream:
        lines = stream.aiter_lines()
        assert await anext(lines) == ": following"
        await http.post("/v1/problems", json={"problem": "Another's.", "tenant": "default2"})
        later = await http.post("/v1/problems?wait=false", json={"problem": "Later?"})
        followed = json.loads(await anext(n[6:] async for n in lines if n.startswith("data: ")))
    assert later.status_code == 202
    assert later.json()["problem_id"] == followed["problem_id"]
    fetched = (await http.get(f"/v1/answers/{followed['problem_id']}")).json()
    assert fetched == {**followed, "problem": "Later?"}
    assert (await http.post("/v1/problems", json={"problem": "Now?"})).json()["answer"] == "42"
    assert code(await http.get("/v1/answers/nobody")) == (404, "unknown_answer")


async def test_bad_requests_are_refused_by_name_and_publish_nothing(workers, http, kafka):
    await workers.gateway()
    for path, body, status, cause in [
        ("trajectories", [APPLES, {"problem": "?"}], 400, "event 1: solution or steps"),
        ("trajectories", [APPLES] * 1001, 413, "1,000 events"),
        ("documents", {"text": "x" * 1_000_001}, 413, "limit is 1,000,000"),
        ("retractions", {"whole_tenant": True}, 400, "tenant by name"),
        ("problems", {"problem": "?", "reply_to": "t"}, 400, "reply_to"),
        ("problems?timeout=0", {"problem": "?"}, 400, "timeout"),
        ("recall", {"text": "a", "limit": 0}, 400, "limit"),
        ("recall", {"messages": [7]}, 400, "messages.0"),
        ("recall", [], 400, "JSON object"),
        ("nowhere", {}, 404, "Not Found"),
    ]:
        response = await http.post(f"/v1/{path}", json=body)
        assert response.status_code == status, cause
        assert cause in response.json()["error"]["message"]
    assert code(await http.post("/v1/recall", content=b"\xff")) == (400, "invalid_json")
    assert kafka.seen("trajectories") == []
    await http.post("/v1/documents", json=FILM)  # so that the time does not end while it connects
    timed_out = await http.post("/v1/documents?wait=true&timeout=1", json=FILM)
    assert code(timed_out) == (504, "timeout")


async def test_the_body_and_the_requests_in_flight_are_bounded(workers, http, monkeypatch):
    async def chunks():
        for _ in range(3):
            yield b" " * 50

    async def has_room():
        return (await http.get("/v1/stats")).status_code == 200

    monkeypatch.setattr(guard, "MAX_BODY_BYTES", 100)
    monkeypatch.setattr(guard, "MAX_IN_FLIGHT", 1)
    await workers.gateway()
    for content in (b" " * 101, chunks()):
        assert code(await http.post("/v1/recall", content=content)) == (413, "too_large")
    async with http.stream("GET", "/v1/answers"):
        busy = await http.get("/v1/stats")
        assert code(busy) == (429, "busy")
        assert busy.headers["retry-after"] == "1"
    await eventually(has_room)


async def test_callers_who_wait_share_one_consumer(workers, http, monkeypatch):
    made, consumer = [], inbox.Consumer
    monkeypatch.setattr(inbox, "Consumer", lambda **o: made.append(1) or consumer(**o))
    workers.query()
    await workers.gateway()
    asked = (http.post("/v1/problems", json={"id": n, "problem": "?"}) for n in range(30))
    answers = [response.json()["problem_id"] for response in await asyncio.gather(*asked)]
    assert answers == list(map(str, range(30)))
    assert len(made) == 1


async def test_a_run_of_ones_own_takes_part_in_the_trial(workers, http):
    workers.stream()
    await workers.gateway(control_share=0.5)
    await http.post("/v1/trajectories?wait=true", json=APPLES)
    runs = {group_of("default", str(n), 0.5): str(n) for n in range(20)}
    for group, run in runs.items():
        recalled = (
            await http.post("/v1/recall", json={"text": LIKE_APPLES, "problem_id": run})
        ).json()
        used = [item["id"] for item in recalled["items"]]
        assert recalled["group"] == group
        assert bool(used) == (group == "memory")
        verdict = {"problem_id": run, "used": used, "correct": bool(used)}
        await http.post("/v1/feedback?wait=true", json=verdict)
    assert (await http.get("/v1/stats")).json()["trial"]["gain"]["value"] == 1


async def test_lag_and_dead_letters_are_shown(workers, http, kafka):
    async def has_caught_up():
        return (await http.get("/v1/activity")).json()["documents"] == {"handled": 2, "lag": 0}

    await workers.gateway()
    kafka.send("documents", b"{", {"id": "d", "title": "sk-" + "a1" * 15})
    assert (await http.get("/v1/activity")).json()["documents"] == {"handled": 0, "lag": 2}
    workers.stream()
    await eventually(has_caught_up)
    letters = (await http.get("/v1/dead-letters")).json()["dead_letters"]
    assert {letter["code"] for letter in letters} == {"invalid_json", "invalid_event"}
    assert "a1a1" not in str(letters)


async def test_openapi_describes_the_bodies_and_has_no_loose_reference(workers, http):
    await workers.gateway()
    response = await http.get("/openapi.json")
    schemas = response.json()["components"]["schemas"]
    assert {"Trajectory", "RecallRequest", "Answer"} <= schemas.keys()
    assert (
        set(re.findall(r'"\$ref":"#/components/schemas/([^"]+)"', response.text)) <= schemas.keys()
    )


async def test_it_does_not_start_on_a_taken_port_nor_beyond_loopback_without_keys(
    workers, settings
):
    await workers.gateway()
    with pytest.raises(HippostreamError, match="cannot listen"):
        await run_gateway(settings)
    with pytest.raises(HippostreamError, match="create-key"):
        await run_gateway(settings.model_copy(update={"gateway": "0.0.0.0:1"}))


async def test_the_agent_in_the_docs_learns_from_its_own_run(workers, settings):
    workers.stream()
    await workers.gateway()
    page = (Path(__file__).parents[2] / "docs" / "using" / "gateway.md").read_text()
    [example] = [
        code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "def work" in code
    ]
    program = example.replace("127.0.0.1:19080", settings.gateway)
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, stdout=asyncio.subprocess.PIPE, env={"no_proxy": "*"}
    )
    printed = (await process.communicate())[0].decode().splitlines()
    assert printed
    assert printed == re.findall(r"^print\(.*# (.*)$", example, re.M)


async def test_the_last_version_in_a_batch_wins_under_any_id(workers, http):
    workers.stream()
    await workers.gateway()
    await http.post(
        "/v1/documents?wait=true", json=[{"id": "a\n/b", "text": f"It is {n}."} for n in range(30)]
    )
    assert (await http.get("/v1/sources/a%0A%2Fb")).json()["source"]["text"] == "It is 29."


async def test_a_run_that_used_nothing_takes_feedback_too(workers, http):
    workers.stream()
    await workers.gateway()
    verdict = {"problem_id": "first", "correct": True, "used": []}
    assert (await http.post("/v1/feedback?wait=true", json=verdict)).json()["status"] == "applied"


async def test_a_filter_counts_and_an_unknown_field_is_named(workers, http):
    workers.stream()
    workers.query()
    await workers.gateway()
    documents = [FILM, {**DIRECTOR, "metadata": {"public": True}}]
    await http.post("/v1/documents?wait=true", json=documents)
    asked = {"text": QUESTION, "where": {"public": True}, "since": "2020-01-01", "filter": 1}
    recalled = (await http.post("/v1/recall", json=asked)).json()
    assert [item["metadata"] for item in recalled["items"]] == [{"public": True}]
    advice = await http.post("/v1/advise", json={"messages": REBOOKING[:2], "filter": 1})
    answer = await http.post("/v1/problems", json={"problem": LIKE_APPLES, "filter": 1})
    for response in (recalled, advice.json(), answer.json()):
        assert response["warnings"] == ["fields that are not known were ignored: 'filter'"]
