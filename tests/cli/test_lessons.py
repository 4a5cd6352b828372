"""The `lessons` commands, and `advise --explain`."""

import json

from tests.support.samples.agents import FAILING, FIX, teach

RULE = "Name the harbour."


async def test_lessons_are_written_reviewed_and_exported(workers, client, run, tmp_path):
    async def listed(*flags):
        return json.loads((await run("lessons", "list", "--json", *flags)).stdout)["lessons"]

    workers.stream()
    await teach(client)
    adding = "lessons", "add", RULE, "--scope", "*", "--error", "no such", "--id", "harbour"
    assert "in 2 of the latest 2 runs" in (await run(*adding, "--dry-run")).stdout
    assert not any(each["kind"] == "rule" for each in await listed())
    assert (await run(*adding)).stdout == "harbour: applied\n"
    await run("lessons", "edit", "harbour", "Name the port.")
    assert "scope: *; error: no such\n  Name the port." in (await run("lessons", "list")).stdout
    assert "No lesson has" in (await run("lessons", "edit", "harbor", "x", status=1)).stderr

    review = "--review-lessons", "true"
    fix = next(e for e in await listed("--state", "proposed", *review) if FIX in e["text"])
    (so_far := tmp_path / "run.json").write_text(json.dumps(FAILING))
    assert f"{fix['id']} is proposed" in (await run("advise", so_far, "--explain", *review)).stderr
    await run("lessons", "approve", fix["id"])
    assert "Supported by b" in (await run("lessons", "show", fix["id"])).stdout
    exported = (await run("lessons", "export", "--scope", "", *review)).stdout
    assert exported == f"- If a call fails with `no such`: Name the port.\n- {fix['text']}\n"

    assert "scope 'prot'" in (await run("lessons", "export", "--scope", "prot")).stderr

    await run("mute", "harbour")
    assert [each["id"] for each in await listed("--state", "muted")] == ["harbour"]
    await run("lessons", "export", "--write", target := tmp_path / "AGENTS.md")
    assert FIX in target.read_text()
    assert "the port" not in target.read_text()
