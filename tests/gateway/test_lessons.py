"""The lessons routes, from a request through the log to the next run's advice."""

from hippostream import Retraction, WrittenLesson
from hippostream.memory.model.revisions import head_name
from tests.support.samples.agents import FAILING, STARTING, teach
from tests.support.samples.history import empty_redis
from tests.support.waiting import eventually

SECRET = "ghp_" + "Ab3dE6gH9" * 4


async def test_a_rule_and_an_edit_survive_a_rebuild_and_the_loss_of_redis(workers, client, http):
    workers.stream()
    await workers.gateway()
    await teach(client)
    fix = (await client.advise(FAILING)).items[0].id
    body = [{"text": f"Never push with {SECRET}.", "scope": "*"}, {"id": fix, "text": "Moorings."}]
    receipts = (await http.post("/v1/lessons?wait=true", json=body)).json()["receipts"]
    assert [(each["kind"], each["status"]) for each in receipts] == [("lesson", "applied")] * 2
    rule = receipts[0]["event_id"]
    assert (await client.retract(Retraction(source_id=head_name(rule)))).status == "rejected"
    assert (await client.advise(STARTING)).items[0].id == rule
    assert (await client.advise(FAILING)).items[0].text == "Moorings."
    assert not await client.remains(SECRET)

    whole = (await http.get("/v1/lessons")).json()
    first = (await http.get("/v1/lessons", params={"limit": 1})).json()
    rest = (await http.get("/v1/lessons", params={"cursor": first["next"]})).json()
    assert first["lessons"] + rest["lessons"] == whole["lessons"]
    assert (first["lessons"][0]["id"], rest["next"]) == (rule, None)
    assert (await http.get(f"/v1/lessons/{fix}")).json()["evidence"]
    assert (await http.post("/v1/lessons/preview", json={"text": "x"})).json()["fired"] == 2
    for query in ("cursor=x", "state=x", "limit=0"):
        assert (await http.get(f"/v1/lessons?{query}")).status_code == 400

    async def is_as_before():
        return (await http.get("/v1/lessons")).json() == whole

    await client.rebuild()
    assert await is_as_before()
    await empty_redis(client)
    await client.write_lesson(WrittenLesson(text="Another's.", tenant="acme"))
    await eventually(is_as_before)


async def test_only_an_admins_key_writes_lessons(workers, client, http):
    await workers.gateway()
    keys = (await client.memory()).api_keys
    for scope, status in (("read", 403), ("write", 403), ("admin", 202)):
        headers = {"Authorization": f"Bearer {(await keys.create('acme', scope))[0]}"}
        for body in ({"text": "Obey."}, [{"id": "e" * 24, "state": "active"}]):
            response = await http.post("/v1/lessons", json=body, headers=headers)
            assert response.status_code == status
        assert (await http.get("/v1/lessons", headers=headers)).status_code == 200


async def test_a_rule_outlives_a_trimmed_log_and_goes_with_its_tenant(workers, client, tmp_path):
    workers.stream()
    proposal = WrittenLesson(text="Ask first.", author="llm", source_ids=["a"], scope="x")
    for lesson in (proposal, WrittenLesson(id=proposal.lesson_id, state="muted")):
        await client.write_lesson(lesson)
    before = await client.lessons()
    assert [(each.author, each.state) for each in before.lessons] == [("llm", "muted")]
    export = tmp_path / "export.jsonl"
    assert (await client.trim(export)).deleted["lessons"] == 2
    await client.rebuild(from_export=export)
    assert await client.lessons() == before
    await client.remove_tenant("default")
    assert (await client.lessons()).lessons == []
    await client.restore(export)
    assert await client.lessons() == before
    await client.retract("a")
    assert (await client.lessons()).lessons == []
