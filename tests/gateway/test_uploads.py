import asyncio
import gzip
import json
import re

from tests.support.files import json_lines
from tests.support.samples.files import handbook_pdf, hostile_files


async def upload(http, content, **params):
    """A file's reader has a low priority, so on a busy machine it may take minutes."""
    return await http.post("/v1/files", content=content, params=params, timeout=None)


async def test_an_upload_is_recalled_replaced_and_brought_back(workers, http, client):
    workers.stream()
    await workers.gateway()
    about = {"wait": True, "data_subject": "ann", "metadata": json.dumps({"team": "hr"})}
    form = {"file": ("Büro.pdf", handbook_pdf())}
    taken = (await http.post("/v1/files", files=form, params=about, timeout=None)).json()
    assert [(each["event_id"], each["status"]) for each in taken["receipts"]] == [
        ("Büro.pdf", "indexed")
    ]
    [best, *_] = await client.recall("What does the canteen serve?")
    assert "Tokyo" in best.text
    [listed] = (await client.sources(data_subject="ann", where={"team": "hr"})).sources
    assert listed.title == "Handbook"

    await client.retract("Büro.pdf")
    again = await upload(http, handbook_pdf(), name="Büro.pdf", wait=True)
    assert again.json()["receipts"][0]["status"] == "indexed"

    long = "Bees fly." + "\n" * 200_000 + "Ants dig."
    assert (await upload(http, long, name="a.md", wait=True)).json()["ids"] == ["a.md", "a.md#2"]
    await upload(http, "Bees hum.", name="a.md", wait=True)
    assert await client.source("a.md#2") is None


async def test_a_file_is_taken_whole_or_refused_with_its_cause(workers, http, kafka):
    await workers.gateway()
    rows = json_lines([{"id": "first", "text": "Bees fly."}])
    for content, params, cause in [
        (rows + "{", {"name": "a.jsonl"}, "a.jsonl:2: not valid JSON"),
        (rows, {}, "needs a name"),
        ("", {"name": "a.md"}, "no rows"),
        (rows, {"name": "a.jsonl", "metadata": "[]"}, "must be a JSON object"),
    ]:
        assert cause in (await upload(http, content, **params)).json()["error"]["message"]
    accepted = await upload(http, rows.replace("first", "second"), name="../../a.jsonl")
    assert (accepted.status_code, accepted.json()["ids"]) == (202, ["second"])
    assert [event["id"] for event in await kafka.events("documents", 1)] == ["second"]


async def test_an_upload_names_the_calls_that_it_could_not_place(workers, http):
    await workers.gateway()
    reply = {"role": "assistant", "content": "At six.", "toolOutputs": [{"toolName": "tides"}]}
    rows = json_lines([{"messages": [{"role": "user", "content": "High tide?"}, reply]}])
    [warning] = (await upload(http, rows, name="chat.jsonl")).json()["warnings"]
    assert warning.endswith("could not be placed: toolOutputs 1")


async def test_the_gateway_answers_while_it_refuses_hostile_files(workers, http):
    await workers.gateway()
    files = {name: hostile_files()[name] for name in ("stream.pdf", "bomb.docx", "deep.html")}
    files["rows.gz"] = gzip.compress(b'{"text": "a"}\n' * 20_000), "10,000 sources"
    uploads = {
        name: asyncio.create_task(upload(http, content, name=name))
        for name, (content, _) in files.items()
    }
    assert (await http.get("/v1/stats")).status_code == 200
    assert not all(task.done() for task in uploads.values())
    for name, (_, cause) in files.items():
        assert re.search(cause, (await uploads[name]).json()["error"]["message"])
    assert (await upload(http, handbook_pdf(), name="a.pdf")).status_code == 202
