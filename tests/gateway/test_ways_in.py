"""A run that is damaged or oversized in one tool's result is the same run, however it comes."""

import json

import pytest

from hippostream import Document, Refusal, Trajectory
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.schemas import Topics
from hippostream.schemas.limits import MAX_EVENT_BYTES
from hippostream.schemas.unicode import load_json
from tests.support.mcp import ACCEPTING, calling
from tests.support.samples.agents import taught
from tests.support.samples.logs import CLAUDE_CODE, STORY, story
from tests.support.samples.runs import acts, says


def run_with(half):
    long = "start " + "x" * MAX_EVENT_BYTES + " end"
    return [*says("user", "Read both."), *acts("read", f"a\0b {half}"), *acts("read", long)]


async def test_every_way_in_mends_half_an_emoji_and_cuts_a_long_result(
    workers, kafka, client, http
):
    workers.stream()
    await workers.gateway()
    messages = run_with("\ud83d")
    kafka.send("trajectories", json.dumps({"id": "kafka", "messages": messages}).encode())
    await kafka.events("receipts", 1)
    await client.remember(Trajectory(id="client", messages=messages))
    body = json.dumps(
        [{"id": "http", "messages": messages}, {"id": "log", "messages": CLAUDE_CODE}]
    )
    await http.post("/v1/trajectories?wait=true", content=body)

    steps = StoredTrajectory.of(Trajectory(messages=run_with("\ufffd"))).steps
    for way in ("kafka", "client", "http"):
        assert (await client.source(way)).steps == steps
    assert story(await client.source("log")) == STORY
    advised = await http.post("/v1/advise", content=json.dumps({"messages": messages[:3]}))
    assert advised.status_code == 200


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (rb'"\ud83d"', "\ufffd"),
        (rb'"\uDD9B\ud83e\udd9b\ud83e"', "\ufffd🦛\ufffd"),
        (rb'"\\ud83d\\\ud83d"', "\\ud83d\\\ufffd"),
        (b'"a\0b"', "a\ufffdb"),
    ],
)
def test_only_the_character_at_fault_is_replaced(written, read):
    assert load_json(written) == read


KEY = "sk-" + "a1B2" * 8


def everything_in(kafka, settings):
    for topic in Topics(settings.namespace).all:
        name = topic.rpartition(".")[2]
        while len(kafka.seen(name)) < kafka.size(name):
            pass
        yield from (f"{each.key()} {each.value()} {each.headers()}" for each in kafka.seen(name))


async def test_no_way_in_lets_a_secret_reach_kafka(workers, kafka, client, http, settings):
    async def post(path, **options):
        return (await http.post(path, params={"wait": True, "name": "a.md"}, **options)).json()

    await workers.everything()
    run = {"messages": [*says("user", "Deploy it."), *acts("env", f"The key is {KEY}.")]}
    receipt = await post("/v1/trajectories", json=run)
    assert receipt["masked"] == {"API key": 1}
    assert receipt["event_id"] == Trajectory(**run).source_id
    assert (await client.remember(Document(text=KEY))).masked == {"API key": 1}
    assert (await post("/v1/files", content=f"Use {KEY}."))["receipts"][0]["status"] == "indexed"
    answer = await post("/v1/problems", json={"id": "p", "problem": KEY, "metadata": {"a": KEY}})
    assert answer["metadata"] == {"a": KEY}
    assert "was masked" in answer["warnings"][0]
    assert "choices" in await post("/v1/chat/completions", json={"messages": says("user", KEY)})
    for problem_id, status in (("p", "applied"), ("never asked", "rejected")):
        verdict = {"problem_id": problem_id, "correct": True, "metadata": {"a": KEY}}
        assert (await post("/v1/feedback", json=verdict))["status"] == status
    called = await post("/mcp", json=calling("remember", text=f"Or {KEY}."), headers=ACCEPTING)
    assert called["result"]["structuredContent"]["masked"] == {"API key": 1}

    records = list(everything_in(kafka, settings))
    assert len(records) > 15
    assert [record for record in records if KEY in record] == []


async def test_a_dead_letter_is_masked_and_keeps_the_id_of_its_content(workers, kafka, client):
    workers.stream(max_sources=1)
    await client.remember(Document(text="It fills the tenant."))
    kafka.send("documents", {"text": KEY}, {"title": KEY}, f'{{"text": "{KEY}'.encode())
    letters = [each.value().decode() for each in await kafka.records("dead-letters", 3)]
    assert all("[masked API key]" in each and KEY not in each for each in letters)
    assert Document(text=KEY).source_id in str(letters)


async def test_an_advised_run_counts_for_its_group_though_its_publisher_names_none(
    workers, client, http
):
    workers.stream()
    await workers.gateway(control_share=0.5)
    groups = {}
    for run_id in "abcdef":
        asked = {"run_id": run_id, "messages": says("user", "Deploy it.")}
        groups[run_id] = (await http.post("/v1/advise", json=asked)).json()["group"]
    messages = [*says("user", "Deploy it."), *acts("deploy", "Done.")]
    runs = [{"id": run_id, "messages": messages} for run_id in groups]
    await http.post("/v1/trajectories?wait=true", json=runs)
    assert set(groups.values()) == {"memory", "control"}
    assert {run_id: (await client.source(run_id)).group for run_id in groups} == groups


async def test_a_misspelt_data_subject_is_named_and_can_still_be_forgotten(
    workers, kafka, client, http
):
    workers.stream()
    await workers.gateway()
    note = {"text": "Ann is ill.", "colour": "red"}
    kafka.send("documents", {**note, "id": "kafka", "datasubejct": "ann"})
    [sent] = await kafka.events("receipts", 1)
    queued = await http.post("/v1/documents", json={**note, "id": "queued", "dataSubject": "ann"})
    waited = await http.post("/v1/documents?wait=true", json={**note, "data_subjet": "ann"})
    built = await client.remember(Document(**note, id="python", data_subject_id="ann"))
    for name, result in {
        "datasubejct": sent,
        "dataSubject": queued.json(),
        "data_subjet": waited.json(),
        "data_subject_id": built.model_dump(),
    }.items():
        assert name in str(result["warnings"])
        assert "colour" in str(result["warnings"])
    await client.remember(Document(id="kept", text="Nobody's.", data_subset="ann"))
    await kafka.events("receipts", 5)
    await client.forget("ann")
    assert [source.id for source in (await client.sources()).sources] == ["kept"]


async def test_a_misspelt_tenant_is_refused_also_in_a_rebuild(workers, kafka, client, http):
    workers.stream()
    await workers.gateway()
    misspelt = {"text": "Acme's own.", "tennant": "acme"}
    kafka.send("documents", misspelt)
    [receipt] = await kafka.events("receipts", 1)
    assert "'tennant'" in receipt["error"]["message"]
    for route, body in (("documents", [{"text": "Sound."}, misspelt]), ("recall", misspelt)):
        response = await http.post(f"/v1/{route}", json=body)
        assert (response.status_code, "'tennant'" in response.text) == (400, True)
    with pytest.raises(Refusal, match="'Tenant'"):
        await client.publish(Document(text="Acme's own.", Tenant="acme"))
    await client.remember(Document(**misspelt, id="meant", tenant="default"))
    await client.rebuild()
    assert [source.id for source in (await client.sources()).sources] == ["meant"]


async def test_a_run_is_shown_without_its_evidence(workers, writer, http, run):
    await writer.apply(taught())
    await workers.gateway()
    shown = [
        (await http.get("/v1/sources/a")).json()["source"],
        (await http.get("/v1/console/sources/a")).json()["report"]["source"],
        json.loads((await run("show", "a", "--json")).stdout),
    ]
    assert [("steps" in each, "evidence" in each) for each in shown] == [(True, False)] * 3
