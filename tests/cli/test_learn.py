"""`learn` shows what logs teach, with no service."""

import json
import os
import pty
import subprocess
import sys

import pytest

from hippostream import Settings
from hippostream.cli.local_logs import scope_of
from hippostream.runs.scopes import scope_in
from hippostream_agent.hook import workplace
from tests.support.files import json_lines
from tests.support.in_process import run_in_process
from tests.support.samples.logs import claude_line, text
from tests.support.samples.runs import acts, says

ASK = "Plot the chart."
MISSING = "ModuleNotFoundError: No module named 'tide'"
FIX = '`make chart` gave "No module named tide" in 2 runs. '
FIX += "What worked: `pip install tide-tables`, then `make chart` (2)."


def story(install="pip install tide-tables"):
    return [("make chart", MISSING), (install, "Installed."), ("make chart", "Saved.")]


def row(number, calls=None, **fields):
    steps = [each for c, result in calls or story() for each in acts("bash", result, command=c)]
    return {"id": f"r{number}", "messages": says("user", ASK) + steps, **fields}


def claude_session(name, folder, first_call=None):
    lines = [claude_line("user", ASK, cwd=str(folder))]
    for n, (command, result) in enumerate(story()):
        id_ = f"toolu_{first_call or name:>020}{n}"
        call = {"type": "tool_use", "id": id_, "name": "Bash", "input": {"command": command}}
        reply = {"type": "tool_result", "tool_use_id": id_, "content": result, "is_error": not n}
        lines += [claude_line("assistant", [call]), claude_line("user", [reply])]
    return [line | {"sessionId": name} for line in lines]


def codex_session(name, folder):
    items = [{"type": "message", "role": "user", "content": text(ASK, "input_text")}]
    for n, (command, result) in enumerate(story()):
        arguments, output = json.dumps({"command": command}), f"Exit code: {int(not n)}\n{result}"
        items += [
            {"type": "function_call", "call_id": f"c{n}", "name": "shell", "arguments": arguments},
            {"type": "function_call_output", "call_id": f"c{n}", "output": output},
        ]
    header = {"type": "session_meta", "payload": {"id": name, "cwd": str(folder)}}
    return [header, *({"type": "response_item", "payload": item} for item in items)]


@pytest.fixture
def saved(tmp_path):
    def save(rows, name="runs.jsonl"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json_lines(rows))
        return path

    return save


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))


async def learn(*arguments, status=0):
    finished = await run_in_process(Settings(), "learn", *arguments)
    assert finished.status == status, finished.stderr
    return finished


async def lessons(*arguments):
    return json.loads((await learn(*arguments, "--json")).stdout)["lessons"]


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


async def test_two_runs_of_one_person_make_a_lesson_with_its_evidence(saved):
    path = saved([row(n, data_subject="ann") for n in range(2)])
    fix = (await lessons(path))[0]
    expected = {
        **{"kind": "fix", "scope": "", "text": FIX, "state": "active", "author": "runs"},
        **{"runs": 2, "saved": 2, "source_ids": ["r1", "r0"], "tenant": "default"},
    }
    assert expected.items() <= fix.items()
    printed = " ".join((await learn(path)).stdout.split())
    assert f"{FIX} Would have saved about 2 calls. Latest: r1" in printed
    assert printed.count("pip install") == 1


async def test_a_correction_is_listed_once(saved):
    messages = says("user", ASK) + acts("bash", "Added.", command="npm install tide")
    messages += says("user", "No, use pnpm.") + acts("bash", "Added.", command="pnpm add tide")
    [lesson] = await lessons(saved([{"id": f"r{n}", "messages": messages} for n in range(3)]))
    assert "pnpm add" in lesson["text"]


async def test_scopes_and_tenants_are_kept_apart(saved):
    rows = [row(0, repo="quay"), row(1, repo="dock"), row(2, repo="quay")]
    path = saved([*rows, row(3, repo="dock", tenant="other")])
    assert {each["scope"] for each in await lessons(path, "--map", "scope=repo")} == {"quay"}
    assert await lessons(path, "--map", "scope=repo", "--scope", "dock") == []
    assert "'dock', 'quay'" in (await learn(path, "--map=scope=repo", "--scope=x", status=1)).stderr
    assert "finds nothing in 4 runs" in (await learn(path, "--map", "scope=rep")).stderr


async def test_a_secret_is_not_shown_even_to_its_owner(saved):
    calls = story("make setup --password lantern-quay-77")
    finished = await learn(saved([row(0, calls), row(1, calls)]), "--json")
    assert json.loads(finished.stdout)["lessons"]
    assert "lantern" not in finished.stdout


async def test_a_bad_row_is_named_and_the_others_still_teach(saved):
    finished = await learn(saved([row(0), {"messages": says("user", ASK)}, row(1)]))
    assert "runs.jsonl:2:" in finished.stderr
    assert "tide-tables" in finished.stdout
    assert "Found no run" in (await learn(saved([{"text": "Prose."}]), status=1)).stderr


async def test_local_logs_are_scoped_by_repository_and_only_its_own_are_written(saved, tmp_path):
    assert "Found no logs" in (await learn(status=1)).stderr
    (folder := tmp_path / "checkout" / "src").mkdir(parents=True)
    git(folder.parent, "init")
    git(folder, "remote", "add", "origin", "git@example.com:port/Harbour.git")
    saved(claude_session("a", folder), "claude/projects/p/a.jsonl")
    saved(codex_session("b", folder.parent), "codex/sessions/2026/b.jsonl")
    for name in "cd":
        saved(claude_session(name, "/gone/dock"), f"claude/projects/q/{name}.jsonl")
    assert {each["scope"] for each in await lessons()} == {"harbour", "dock"}
    await learn("--write", path := folder.parent / "AGENTS.md")
    assert path.read_text().count(FIX) == 1
    assert "--scope" in (await learn("--write", tmp_path / "AGENTS.md", status=1)).stderr


def test_without_an_origin_every_way_in_takes_the_same_remote(tmp_path):
    git(tmp_path, "init")
    remotes = {"upstream": "harbour", "fork-old": "quay", "fork": "dock"}
    for name, url in remotes.items():
        git(tmp_path, "remote", "add", name, url)
    turn = {"workspaces": {str(tmp_path): {"associated_remote_urls": remotes}}}
    assert {scope_of(str(tmp_path)), workplace.scope_of(tmp_path), scope_in("", turn)} == {"dock"}


async def test_a_replay_keeps_the_logs_of_different_repositories_apart(saved, tmp_path):
    for name, folder in {"a": "dock", "b": "dock", "c": "quay", "d": "dock"}.items():
        saved(claude_session(name, f"/gone/{folder}"), f"logs/{name}.jsonl")
    finished = await run_in_process(Settings(), "eval", "--runs", tmp_path / "logs", "--json")
    report = json.loads(finished.stdout)
    assert (report["errors_seen_before"], report["errors_advised"]) == (2, 1)


async def test_a_resumed_session_does_not_agree_with_itself(saved, tmp_path):
    for name in "ab":
        saved(claude_session(name, "/gone/dock", first_call="a"), f"logs/{name}.jsonl")
    assert await lessons(tmp_path / "logs") == []


@pytest.mark.parametrize(("typed", "status"), [(b"\n", 0), (b"n\n", 1), (b"\x04", 1)])
async def test_a_terminal_is_asked_before_local_logs_are_read(saved, monkeypatch, typed, status):
    saved(claude_session("a", "/gone/dock"), "claude/projects/p/a.jsonl")
    keyboard, terminal = pty.openpty()
    with os.fdopen(terminal) as stdin, os.fdopen(keyboard, "wb", buffering=0) as keys:
        monkeypatch.setattr(sys, "stdin", stdin)
        keys.write(typed)
        finished = await learn(status=status)
    assert "Read them?" in finished.stderr
    assert ("dock" in finished.stdout) == (status == 0)


@pytest.mark.parametrize(
    ("folder", "scope"),
    [
        ("/gone/Dock/", "dock"),
        ("/gone/dock/.claude/worktrees/mend", "dock"),
        ("/home/no-such-user", ""),
        ("C:\\Users\\ann", ""),
        ("C:\\Users\\ann\\dock", "dock"),
    ],
)
def test_a_folder_outside_git_gives_its_own_name(folder, scope):
    assert scope_of(folder) == scope


def test_it_imports_no_model_and_no_client_of_a_service(saved):
    program = "import sys, hippostream.cli as c; c.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", program, "learn", saved([row(0), row(1)])]
    output = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    assert "tide-tables" in output
    heavy = {"aiokafka", "redis", "numpy", "onnxruntime", "torch", "openai", "fastapi", "pyarrow"}
    assert heavy.isdisjoint(output.split())
