import os
import sys
from contextlib import asynccontextmanager

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from hippostream import Document, Trajectory
from hippostream.gateway.access.guard import MAX_BODY_BYTES
from hippostream.schemas.inputs import pseudonym_of
from tests.support.mcp import ACCEPTING, calling
from tests.support.memory import APPLES, LIKE_APPLES
from tests.support.samples.agents import FAILING, FIX, LESSON_RUNS
from tests.support.samples.documents import FILM
from tests.support.samples.runs import acts, says

SOLVED = {name: APPLES[name] for name in ("id", "problem", "solution")}


async def test_the_official_client_remembers_recalls_and_gives_feedback(workers, settings, client):
    workers.stream()
    server = mcp.StdioServerParameters(
        command=sys.executable,
        args=["-m", "hippostream", "mcp", "--tenant", "acme"],
        env={**os.environ, **settings.as_environment()},
    )
    async with mcp.Client(server) as session:

        async def call(name, **arguments):
            return (await session.call_tool(name, arguments)).structured_content

        tools = (await session.list_tools()).tools
        assert [tool.name for tool in tools] == ["recall", "advise", "remember", "feedback"]
        assert (await call("remember", **SOLVED))["status"] == "indexed"
        assert (await call("remember", **FILM))["kind"] == "document"
        [item] = (await call("recall", problem=LIKE_APPLES, limit=1))["items"]
        assert item["text"] == "Tom gives Ann 5 apples."
        assert (await call("recall", text="How do glaciers form?"))["items"] == []
        verdict = await call("feedback", problem_id="t", correct=True, used=[item["id"]])
        assert verdict["status"] == "applied"
        refused = await session.call_tool("remember", {"problem": "Unsolved."})
        assert refused.is_error is True
        assert "solution or steps" in refused.content[0].text
    assert (await client.stats(tenant="acme")).verdicts == 1


@pytest.fixture
def connect(settings, client):
    @asynccontextmanager
    async def connect(tenant, scope="write", mode="auto"):
        secret, _ = await (await client.memory()).api_keys.create(tenant, scope)
        headers = {"Authorization": f"Bearer {secret}"}
        async with httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http:
            transport = streamable_http_client(f"http://{settings.gateway}/mcp", http_client=http)
            async with mcp.Client(transport, mode=mode) as session:
                yield session

    return connect


async def recalled(session):
    result = await session.call_tool("recall", {"problem": LIKE_APPLES, "limit": 1})
    return [item["source_id"] for item in result.structured_content["items"]]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_over_http_a_key_reaches_its_own_tenant_alone(workers, connect, mode):
    workers.stream()
    await workers.gateway()
    async with connect("her", mode=mode) as hers, connect("he", mode=mode) as his:
        receipt = (await hers.call_tool("remember", SOLVED)).structured_content
        assert (receipt["tenant"], receipt["status"]) == ("her", "indexed")
        assert await recalled(hers) == [SOLVED["id"]]
        assert await recalled(his) == []


async def test_advice_keeps_to_its_scope_and_names_nobodys_run(workers, connect):
    workers.stream()
    await workers.gateway()
    async with connect("her") as session:
        for name, run in zip(("ilse", "otto"), LESSON_RUNS, strict=True):
            await session.call_tool(
                "remember", {"messages": run.messages, "id": name, "scope": "s"}
            )
        elsewhere = await session.call_tool("advise", {"messages": FAILING})
        advice = await session.call_tool("advise", {"messages": FAILING, "scope": "s"})
    assert elsewhere.structured_content["advice"] is None
    assert FIX in advice.structured_content["advice"]
    assert "ilse" not in str(advice)
    assert "otto" not in str(advice)


async def test_a_key_for_reading_has_only_the_tools_that_read(workers, connect, client):
    workers.stream()
    await workers.gateway()
    await client.remember(Trajectory(**SOLVED, tenant="her"))
    arguments = {
        "recall": {"text": "apples"},
        "advise": {"messages": [{"role": "user", "content": LIKE_APPLES}]},
        "remember": FILM,
        "feedback": {"source_id": SOLVED["id"], "correct": False},
    }
    async with connect("her", "read") as session:
        for tool in (await session.list_tools()).tools:
            result = await session.call_tool(tool.name, arguments[tool.name])
            is_refused = "this key is for reading" in result.content[0].text
            assert is_refused == (tool.name in ("remember", "feedback")), tool.name


async def test_a_gateway_serves_a_call_whose_handshake_it_never_saw(workers, http):
    workers.stream()
    await workers.gateway()
    response = await http.post(
        "/mcp?tenant=acme", json=calling("remember", **SOLVED), headers=ACCEPTING
    )
    assert response.json()["result"]["structuredContent"]["tenant"] == "acme"
    assert "mcp-session-id" not in response.headers


async def test_the_guard_stands_before_mcp(workers, http, client):
    async def status(body, **headers):
        return (await http.post("/mcp", json=body, headers=ACCEPTING | headers)).status_code

    await workers.gateway()
    call = calling("recall", text="apples")
    assert await status(call, Origin="http://other.example") == 403
    assert await status(call, Host="rebound.example") == 403
    assert await status(calling("remember", text="x" * MAX_BODY_BYTES)) == 413
    await (await client.memory()).api_keys.create("her", "write")
    assert await status(call) == 401


async def test_a_model_is_shown_nobody_elses_data(workers, client, http, llm):
    def run(id_, subject):
        messages = [*says("user", "Where is my parcel?"), *acts("track", f"It is at {id_}.")]
        return Trajectory(id=id_, messages=messages, data_subject=subject)

    async def recall(host_says, **arguments):
        call = calling("recall", text="Where is my parcel?", limit=20, **arguments)
        response = await http.post("/mcp", params=host_says, json=call, headers=ACCEPTING)
        return response.json()["result"]

    async def shown(**host_says):
        return {
            each["source_id"] for each in (await recall(host_says))["structuredContent"]["items"]
        }

    async def prompt_for(user):
        body = {"messages": says("user", "Where is my parcel?"), "user": user}
        assert (await http.post("/v1/chat/completions", json=body)).status_code == 200
        return str(llm.requests[-1])

    await workers.everything()
    solved = {"problem": "Where is my parcel?", "solution": "It is at Birchway."}
    learned_from = {"problem_id": "p", "asked_at": 1, "sources": {pseudonym_of("default", "bo"): 1}}
    for source in (
        run("anns-run", "ann"),
        run("bos-run", "bo"),
        run("anybodys-run", None),
        Trajectory(id="bos-solution", data_subject="bo", **solved),
        Trajectory(id="bos-answer", learned_from=learned_from, **solved),
        Trajectory(id="solution", problem="Where is a parcel sent?", solution="To the depot."),
        Document(id="bos-letter", data_subject="bo", text="My parcel is at Birchway."),
        Document(id="policy", text="Where a parcel is, the tracking page says."),
    ):
        await client.remember(source)

    assert await shown() == {"solution", "policy"}
    assert await shown(data_subject="ann") == {"solution", "policy", "anns-run"}
    assert {"bos-run", "bos-letter"} < await shown(data_subject="bo")
    assert (await recall({"data_subject": "ann"}, data_subject="bo"))["isError"]
    assert "Birchway" not in await prompt_for("ann")
    assert "Birchway" in await prompt_for("bo")

    await http.post("/mcp?data_subject=ann", json=calling("remember", **SOLVED), headers=ACCEPTING)
    assert (await client.source(SOLVED["id"])).data_subject == "ann"
