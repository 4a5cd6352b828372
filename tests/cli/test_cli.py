import gzip
import json
import subprocess
import sys

import pytest

from hippostream import Settings
from hippostream.cli.output import CommandResult, printable
from hippostream.stack.ports import free_ports
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES
from tests.support.samples.runs import REBOOKING


async def test_what_is_imported_is_counted_recalled_shown_and_used_in_an_answer(
    run, workers, tmp_path
):
    workers.stream()
    workers.query()
    rows = [{**APPLES, "solution": "An early draft."}, APPLES, CIRCLE, {"problem": "unsolved"}]
    path = tmp_path / "rows.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    acme = ("--tenant", "acme", "--json")

    imported = await run("import", path, *acme, status=1)
    summary = json.loads(imported.stdout)
    assert summary["read"] == 4
    assert summary["indexed"] == 3
    assert summary["duplicate"] == 0
    assert summary["rejected"] == 1
    assert f"{path}:4: solution or steps is required" in imported.stderr

    path.write_text("\n".join(map(json.dumps, rows[1:3])))
    again = await run("import", path, "--tenant", "acme")
    assert (
        again.stdout.splitlines()[-1]
        == "2 read, 0 indexed, 2 duplicate, 0 superseded, 0 retracted, 0 rejected"
    )

    commands = [
        await run("stats", *acme),
        await run("ask", LIKE_APPLES, *acme),
        await run("recall", "area of a circle", "--limit", 1, *acme),
        await run("show", "apples", *acme),
    ]
    stats, answer, recalled, source = (json.loads(command.stdout) for command in commands)
    assert stats == {
        "trajectories": 2,
        "steps": 4,
        "index_entries": 4,
        "documents": 0,
        "passages": 0,
        "verdicts": 0,
        "missing": 0,
        "trial": None,
        "failed_calls": None,
        "calls": None,
        "tokens": None,
        "warnings": [],
    }
    assert answer["steps"][0]["recalled"][0]["id"] == source["step_ids"][0]
    assert [item["source_id"] for item in recalled["items"]] == ["circle"]

    readable = (await run("ask", LIKE_APPLES, "--tenant", "acme")).stdout
    assert "Recalled (start): apples" in readable
    assert "Answer: 42" in readable


def test_a_dry_run_reads_standard_input_with_no_services():
    command = [sys.executable, "-m", "hippostream", "import", "-", "--dry-run"]
    command += ["--kafka", f"127.0.0.1:{free_ports(1)[0]}", "--map", "messages=log,id=run"]
    rows = json.dumps([{"log": REBOOKING, "run": "r", "cost": 1}, 7])
    result = subprocess.run(command, input=gzip.compress(rows.encode()), capture_output=True)
    for shown in (b"JSON array; chat or run 1; not used: cost", b"1. Action: find_booking"):
        assert shown in result.stdout
    assert b"--outcome correct" in result.stderr
    assert b"-:1: a row must be" in result.stderr
    assert result.returncode == 1


async def test_a_memory_is_judged_exported_removed_restored_and_rebuilt(run, workers, tmp_path):
    async def result(*arguments, status=0):
        return json.loads((await run(*arguments, "--json", status=status)).stdout)

    workers.stream()
    (runs := tmp_path / "run.json").write_text(json.dumps({"id": "r", "messages": REBOOKING}))
    (so_far := tmp_path / "so_far.json").write_text(json.dumps(REBOOKING[:12]))
    await run("import", runs, "--outcome", "correct")
    [item] = (await result("recall", "--run", so_far, "--limit", 1))["items"]
    assert item["tool"] == "mail_receipt"

    used = await result("feedback", "mine", "--incorrect", "--used", item["id"])
    unknown = await result("feedback", "nobody", "--correct", status=1)
    exported = await result("export", tmp_path / "export")
    assert used["status"] == "applied"
    assert unknown["error"]["code"] == "unknown_answer"
    assert exported["source"] == 1
    assert (await run("remove-tenant", "default")).stdout == "default: retracted\n"
    assert (await result("restore", tmp_path / "export"))["indexed"] == 1
    assert (await run("retract", "r")).stdout == "r: retracted\n"
    assert (await result("rebuild", "--shards", 2))["shards"] == 2
    assert (await result("stats"))["steps"] == 0


async def test_a_document_is_imported_and_shown_on_any_terminal(
    run, workers, tmp_path, monkeypatch
):
    workers.stream()
    row = {"id": "zoe", "title": "Zoé", "text": "Zoé keeps bees.", "triples": [["too", "short"]]}
    (tmp_path / "facts.jsonl").write_text(json.dumps(row))
    assert "facts.jsonl:1: triples" in (await run("import", tmp_path / "facts.jsonl")).stderr
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "Zo\\xe9 keeps bees." in (await run("show", "zoe", own_process=True)).stdout


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("ask 1+1 --kafka 127.0.0.1:{closed}", "HIPPOSTREAM_KAFKA"),
        ("stream-worker --kafka 127.0.0.1:{closed}", "HIPPOSTREAM_KAFKA"),
        ("stats --redis redis://:hunter2@127.0.0.1:{closed}", "HIPPOSTREAM_REDIS"),
        ("query-worker --llm-url http://127.0.0.1:{closed}/v1", "HIPPOSTREAM_LLM_URL"),
        ("stats --redis localhost", "HIPPOSTREAM_REDIS"),
        ("stats --redis redis://127.0.0.1:{closed}?ssl=true", "not valid"),
        ("stats --namespace a:b", "HIPPOSTREAM_NAMESPACE"),
        ("import missing.jsonl", "No such file"),
        ("show missing", "no source"),
        ("ask 1+1 --timeout 15", "query-worker"),  # it must have connected by then
    ],
)
async def test_a_fault_gets_one_line_that_says_what_to_do(run, arguments, advice):
    words = arguments.format(closed=free_ports(1)[0]).split()
    command = await run(*words, status=1, own_process=True)  # where libraries log too
    [line] = command.stderr.splitlines()
    assert advice in line
    assert "hunter2" not in line
    assert command.stdout == ""


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [("--help", "stream-worker"), ("-h", "stream-worker"), ("import -h", "--llm-url")],
)
def test_help_imports_nothing_heavy(arguments, shown):
    command = [sys.executable, "-X", "importtime", "-m", "hippostream", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert shown in result.stdout
    assert imported.isdisjoint({"torch", "numpy", "faust", "aiokafka", "redis", "openai", "rich"})


def test_the_client_imports_no_parser_until_it_has_a_text_for_it():
    program = "import sys, hippostream.client; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "hippostream.client" in imported
    assert {"sqlglot", "markdown_it", "yaml", "onnxruntime", "faust"}.isdisjoint(imported)


def test_settings_reach_a_child_process_whole(monkeypatch):
    settings = Settings(llm_api_key="sk-secret", llm_url="http://127.0.0.1:1/v1", concurrency=3)
    for name, value in settings.as_environment().items():
        monkeypatch.setenv(name, value)
    assert Settings() == settings
    assert "sk-secret" not in repr(settings)


def test_stored_text_cannot_drive_the_terminal():
    assert printable("a\x1b[2Jb\r\n") == "a\\x1b[2Jb\r\n"


def test_no_command_prints_control_characters(capsys):
    CommandResult(None, "text\x1b", notes=["note\x1b"]).show(as_json=False)
    printed = capsys.readouterr()
    assert printed.out == "text\\x1b\n"
    assert printed.err == "note\\x1b\n"
