import json
from contextlib import aclosing

import pytest

from hippostream import Document, Problem, Trajectory
from hippostream.database.keys import api_keys_key
from hippostream.gateway.app import build_app
from hippostream.gateway.routes import console, console_playbook
from hippostream.kafka.log import Log
from tests.support.changes import facts, keys_holding
from tests.support.samples.history import empty_redis
from tests.support.waiting import eventually

SECRET = "Zorblatt"
QUESTION = "Who keeps the bees?"
BODIES = {
    "trajectories": {"id": "hers", "problem": "Mine?", "solution": "Mine."},
    "documents": {"id": "hers", "text": "Mine."},
    "files": {"id": "hers", "text": "Mine."},
    "feedback": {"problem_id": "hers", "correct": False},
    "retractions": {"source_id": "hers"},
    "lessons": {"id": "hers", "text": "Mine."},
    "lessons/preview": {"text": "Mine."},
    "console/preview": {"text": "Mine."},
    "console/try": {"text": QUESTION},
    "problems": {"id": "hers", "problem": QUESTION},
    "advise": {"messages": [{"role": "user", "content": QUESTION}]},
    "recall": {"text": QUESTION},
    "traces": {"resourceSpans": []},
    "typeset": {"texts": ["$x$"]},
    "chat/completions": {"messages": [{"role": "user", "content": QUESTION}]},
}


def every_route(client):
    """From the app itself, so that a new route cannot be forgotten."""
    hidden = (*console.router.routes, *console_playbook.router.routes)
    unlisted = {f"/v1{each.path}": map(str.lower, each.methods) for each in hidden}
    paths = build_app(client, None).openapi()["paths"] | unlisted
    for path, methods in paths.items():
        filled = path.partition("{")[0] + "hers" if "{" in path else path
        for method in methods:
            yield method, filled, BODIES[path.removeprefix("/v1/")] if method == "post" else None


@pytest.fixture
def bearer(client):
    async def bearer(tenant, scope="write"):
        secret, _ = await (await client.memory()).api_keys.create(tenant, scope)
        return {"Authorization": f"Bearer {secret}"}

    return bearer


@pytest.fixture
async def kafka_knows_of_keys(settings):
    """A broker lists a topic a moment after it has confirmed its creation."""
    async with aclosing(Log(settings)) as log:
        yield lambda: log.has_topic(log.topics.keys_required)


async def test_no_route_gives_anything_to_another_tenant_or_to_nobody(
    workers, client, http, kafka, llm, bearer, store
):
    llm.reply = lambda request: f"The answer is {SECRET if SECRET in str(request) else 'nobody'}."
    await workers.everything()
    await client.remember(Trajectory(id="hers", tenant="her", problem=QUESTION, solution=SECRET))
    await client.remember(Document(tenant="her", text=f"{SECRET} keeps the bees."))
    assert (await client.ask(Problem(id="hers", tenant="her", problem=QUESTION))).answer == SECRET
    kafka.send("documents", {"tenant": "her", "title": SECRET}, SECRET.encode())
    await kafka.records("dead-letters", 2)
    before, hers, his = await facts(store, "her"), await bearer("her"), await bearer("he", "admin")

    async def call(method, path, body, headers, **params):
        if path == "/v1/answers":
            async with http.stream(method, path, headers=headers, params=params) as stream:
                if stream.status_code != 200:
                    return stream.status_code, (await stream.aread()).decode()
                lines = stream.aiter_lines()
                await anext(lines)
                for tenant in ("her", "he"):
                    await client.ask(Problem(tenant=tenant, problem=QUESTION))
                return 200, await anext(line async for line in lines if line.startswith("data"))
        params |= {"wait": True} | ({"name": "mine.json"} if path == "/v1/files" else {})
        # A file's reader has a low priority, so on a busy machine it may take minutes.
        response = await http.request(
            method, path, json=body, headers=headers, params=params, timeout=None
        )
        return response.status_code, response.text

    routes = list(every_route(client))
    assert len(routes) > 15
    for method, path, body in routes:
        for nobody in ({}, {"Authorization": "Bearer hsk_0"}, {"Authorization": "Bearer"}):
            assert (await call(method, path, body, nobody))[0] == 401, path
        assert (await call(method, path, body, his, tenant="her"))[0] == 403, path
        if body and path not in ("/v1/typeset", "/v1/traces"):
            assert (await call(method, path, body | {"tenant": "her"}, his))[0] == 403, path
        status, text = await call(method, path, body, his)
        assert status in (200, 404), path
        assert SECRET not in text, path
    assert await facts(store, "her") == before
    for path in ("answers", "answers/hers", "sources/hers", "dead-letters"):
        assert SECRET in (await call("get", f"/v1/{path}", None, hers))[1], path


async def test_a_key_for_reading_publishes_nothing(workers, client, http, bearer):
    await workers.gateway()
    reading = await bearer("her", "read")
    for method, path, body in every_route(client):
        if body:
            response = await http.request(method, path, json=body, headers=reading)
            assert response.status_code == (
                200 if path.endswith(("advise", "recall", "typeset", "preview", "try")) else 403
            )


async def test_keys_are_made_and_revoked_from_the_cli_and_stored_hashed(
    workers, http, run, settings, database
):
    async def result(*arguments):
        return json.loads((await run(*arguments, "--json")).stdout)

    await workers.gateway()
    key = await result("create-key", "--tenant", "acme", "--scope", "read")
    headers = {"Authorization": f"Bearer {key['key']}"}
    assert (await http.get("/v1/whoami", headers=headers)).json()["tenant"] == "acme"
    assert await keys_holding(database.redis, settings.namespace, key["key"][4:]) == []
    await result("revoke-key", key["id"])
    assert [each["revoked"] for each in (await result("keys"))["keys"]] == [True]
    assert (await http.get("/v1/whoami", headers=headers)).status_code == 401
    await database.redis.delete(api_keys_key(settings.namespace))  # as if Redis lost its data
    assert (await http.get("/v1/whoami")).status_code == 401


@pytest.mark.parametrize("revoker", ["the command", "a release that told only Redis"])
async def test_a_failover_revives_no_revoked_key(
    workers, http, run, client, bearer, database, settings, kafka, revoker
):
    async def is_refused():
        return (await http.get("/v1/whoami", headers=headers)).status_code == 401

    async def fail_over():
        await database.redis.hset(api_keys_key(settings.namespace), mapping=replica)

    headers, keys = await bearer("her"), (await client.memory()).api_keys
    replica = await database.redis.hgetall(api_keys_key(settings.namespace))
    [key] = await keys.all()
    if revoker == "the command":
        await workers.gateway()
        assert not await is_refused()
        await run("revoke-key", key.id)
    else:
        await keys.revoke(key.id)
        await workers.gateway()
    await kafka.records("revoked-keys", 1)
    await fail_over()
    await eventually(is_refused)
    await workers.stop()
    await fail_over()
    await workers.gateway()
    assert await is_refused()


async def test_a_revoked_key_gets_no_further_answer(workers, client, http, bearer, llm):
    workers.query()
    await workers.gateway()
    async with http.stream("GET", "/v1/answers", headers=await bearer("default")) as stream:
        lines = stream.aiter_lines()
        await anext(lines)
        await (await client.memory()).api_keys.revoke(
            (await (await client.memory()).api_keys.all())[0].id
        )
        await client.publish(Problem(problem="?"))
        await eventually(lambda: llm.requests)
        rest = "".join([line async for line in lines])
    assert "invalid_api_key" in rest
    assert "42" not in rest


async def test_without_keys_only_this_machines_programs_and_own_pages_are_served(
    workers, http, settings
):
    await workers.gateway()
    for foreign in (
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"X-Forwarded-For": "203.0.113.7"},
    ):
        assert (await http.get("/v1/stats", headers=foreign)).status_code == 403, foreign
    own = {"Origin": f"http://{settings.gateway}", "Authorization": "Bearer anything"}
    assert (await http.get("/v1/whoami?tenant=acme", headers=own)).json()["tenant"] == "acme"


@pytest.mark.parametrize("is_restarted", [False, True])
async def test_that_keys_are_required_outlives_redis(
    workers, http, run, client, kafka_knows_of_keys, is_restarted
):
    await workers.gateway()
    assert (await http.get("/v1/whoami")).status_code == 200
    if is_restarted:
        await workers.stop()
    await run("create-key", "--scope", "read")
    await eventually(kafka_knows_of_keys)
    await empty_redis(client)
    if is_restarted:
        await workers.gateway()
    assert (await http.post("/v1/documents", json={"text": "Mine."})).status_code == 401


async def test_a_gateway_tells_kafka_of_keys_that_only_redis_knew_of(
    workers, http, client, bearer, kafka_knows_of_keys
):
    await bearer("her")
    await workers.gateway()
    await workers.stop()
    await eventually(kafka_knows_of_keys)
    await empty_redis(client)
    await workers.gateway()
    assert (await http.get("/v1/whoami")).status_code == 401


async def test_a_token_in_the_form_of_our_keys_is_checked_even_if_there_are_none(workers, http):
    await workers.gateway()
    ours = "hsk_" + "0" * 48
    asked = await http.get("/v1/whoami", headers={"Authorization": f"Bearer {ours}"})
    proxied = await http.get("/proxy/v1/models", headers={"X-Hippostream-Key": ours})
    assert (asked.status_code, proxied.status_code) == (401, 401)


async def test_a_rate_limit_holds_for_its_key_alone_and_counts_a_batchs_events(
    workers, http, run, bearer
):
    async def limited(a_minute):
        made = await run("create-key", "--scope", "write", "--rate-limit", a_minute)
        return made.stdout.strip()

    await workers.gateway()
    slow, batching = await limited(1), {"Authorization": f"Bearer {await limited(2)}"}
    assert (await http.get("/v1/whoami", headers={"Authorization": f"Bearer {slow}"})).is_success
    refused = await http.get("/proxy/v1/models", headers={"X-Hippostream-Key": slow})
    assert (refused.status_code, refused.json()["error"]["code"]) == (429, "rate_limited")
    assert (await http.get("/v1/whoami", headers=await bearer("default"))).is_success

    batch = [{"text": f"Note {n}."} for n in range(20)]
    assert (await http.post("/v1/documents", json=batch, headers=batching)).status_code == 202
    refused = await http.get("/v1/whoami", headers=batching)
    assert 8 * 60 < int(refused.headers["retry-after"]) < 10 * 60
