import json
import os
import subprocess

import pytest

from hippostream.actions.reading import read_run
from hippostream_agent.hook.workplace import scope_of
from tests.sdk.conftest import PATIENCE
from tests.sdk.hooks import RIGHT, WRONG, Hook, Session
from tests.support.programs import program
from tests.support.real_agents import repository
from tests.support.servers.http_stub import http_stub

PROMPT = "Run the tests of the harbour package."
NOTIFICATION = "<task-notification>\n<status>completed</status>\n</task-notification>"


@pytest.fixture
def gateway():
    with http_stub(b'{"advice": null, "ids": ["run"]}') as (url, requests):
        yield url, requests


@pytest.fixture
def session(gateway, tmp_path):
    environment = {"HIPPOSTREAM_URL": gateway[0], "HIPPOSTREAM_DEADLINE_S": str(PATIENCE)}
    return Session(Hook(tmp_path, environment))


def records(gateway):
    """The latest version of each."""
    bodies = [json.loads(body) for _, body in gateway[1]]
    return list({body["id"]: body for body in bodies if "id" in body}.values())


def recorded(gateway):
    runs = [read_run(record["messages"]) for record in records(gateway)]
    return [(run.request, [step.outcome for step in run.steps if step.call]) for run in runs]


async def test_a_persons_next_run_is_advised_and_warned_but_not_in_another_project(
    tenant, tmp_path
):
    hook = Hook(tmp_path, tenant.environment)
    for prompt in (PROMPT, "Is the build green?"):
        Session(hook).repairs_its_call(prompt)
    [subject] = {run["data_subject"] for run in await tenant.runs(2)}
    assert subject in hook.run("install", "codex").stdout

    session = Session(hook)
    start = session.send("UserPromptSubmit", prompt=PROMPT)
    assert start["hookEventName"] == "UserPromptSubmit"
    assert RIGHT in start["additionalContext"]
    warning = session.bash("PreToolUse", WRONG)
    assert (warning["hookEventName"], warning["permissionDecision"]) == ("PreToolUse", "deny")
    assert "This call was not run" in warning["permissionDecisionReason"]
    assert session.bash("PreToolUse", WRONG) is None

    elsewhere = Session(hook, "/srv/lighthouse")
    assert elsewhere.send("UserPromptSubmit", prompt=PROMPT) is None
    assert [elsewhere.bash("PreToolUse", WRONG), elsewhere.fails()] == [None, None]


@pytest.mark.parametrize("prompt", [None, NOTIFICATION, "<subagent_notification>{}"])
def test_a_run_goes_on_after_a_blocked_stop_or_a_notification(prompt, session, gateway, tmp_path):
    session.send("UserPromptSubmit", prompt=f"<ide_selection>x</ide_selection>\n{PROMPT}")
    session.fails()
    session.send("Stop", last_assistant_message="They do not run.")
    assert recorded(gateway) == [(PROMPT, ["failed"])]
    if prompt:
        session.send("UserPromptSubmit", prompt=prompt)
    session.passes()
    session.send("SessionEnd")
    assert recorded(gateway) == [(PROMPT, ["failed", "worked"])]
    assert not [path for path in (tmp_path / ".local").rglob("*") if path.is_file()]


def test_a_run_with_no_stop_is_recorded_at_the_next_request(session, gateway, tmp_path):
    killed = Session(session.hook)
    killed.send("UserPromptSubmit", prompt="Tidy up.")
    killed.passes()
    [journal] = tmp_path.glob(".local/state/hippostream/*/*")
    assert (journal.stat().st_mode & 0o777, journal.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    os.utime(journal, (0, 0))
    session.send("UserPromptSubmit", prompt=PROMPT)
    session.fails()
    session.send("UserPromptSubmit", prompt="Never mind.")
    assert recorded(gateway) == [("Tidy up.", ["worked"]), (PROMPT, ["failed"])]


def test_the_gateway_is_told_which_lessons_the_instructions_hold(session, gateway, tmp_path):
    (folder := repository(tmp_path / "harbour") / "docs").mkdir()
    text = "Be brief.\n<!-- hippostream:begin -->Use make.<!-- hippostream:end -->"
    (folder.parent / "AGENTS.md").write_text(text)
    Session(session.hook, folder).repairs_its_call(PROMPT)
    *asked, record = (read_run(json.loads(body)["messages"]) for _, body in gateway[1])
    assert ({run.instructions for run in asked}, record.instructions) == ({"Use make."}, "")


def test_a_file_that_was_read_is_recorded_with_its_text(session, gateway):
    session.send("UserPromptSubmit", prompt=PROMPT)
    read = {"tool_name": "Read", "tool_input": {"file_path": "a.log"}, "tool_use_id": "r"}
    response = {"type": "text", "file": {"filePath": "a.log", "content": "Error: low tide"}}
    session.send("PostToolUse", **read, tool_response=response)
    session.send("Stop")
    [step] = read_run(records(gateway)[0]["messages"]).steps
    assert (step.result.text, step.outcome) == ("Error: low tide", "worked")


def test_the_exit_code_of_a_silent_command_comes_from_codexs_log(session, gateway, tmp_path):
    items = [{"id": WRONG, "exit_code": 2}, {"id": RIGHT, "exit_code": 0}]
    lines = (json.dumps({"payload": {"item": item}}, separators=(",", ":")) for item in items)
    (log := tmp_path / "rollout.jsonl").write_text("".join(f"{line}\n" for line in lines))
    session.send("UserPromptSubmit", prompt=PROMPT)
    for command in (WRONG, RIGHT):
        session.bash("PostToolUse", command, tool_response="", transcript_path=str(log))
    session.send("Stop")
    assert recorded(gateway) == [(PROMPT, ["failed", "worked"])]


@pytest.mark.parametrize("broken_gateway", ["hung"], indirect=True)
def test_it_is_silent_while_the_gateway_hangs_and_soon_stops_waiting(broken_gateway, tmp_path):
    hook = Hook(tmp_path, {"HIPPOSTREAM_URL": broken_gateway, "HIPPOSTREAM_DEADLINE_S": "0.05"})
    assert Session(hook).repairs_its_call(PROMPT) == [None] * 4
    event = {"session_id": "s", "hook_event_name": "SessionEnd"}
    assert "keeps missing its deadline" in hook.run(given=json.dumps(event)).stderr


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_run_that_could_not_be_sent_goes_with_a_later_session(is_remote, tmp_path):
    statuses = [503]
    with http_stub(b'{"advice": null, "ids": ["run"]}', lambda: statuses[0]) as gateway:
        environment = {"HIPPOSTREAM_URL": gateway[0], "HIPPOSTREAM_DEADLINE_S": str(PATIENCE)}
        if is_remote:  # the stub stands in for the proxy, so the name is never looked up
            environment |= {"HIPPOSTREAM_URL": "http://gateway.invalid", "http_proxy": gateway[0]}
        hook = Hook(tmp_path, environment)
        Session(hook).repairs_its_call(PROMPT)
        statuses[0] = 200
        gateway[1].clear()
        Session(hook).send("UserPromptSubmit", prompt="Tidy up.")
    assert recorded(gateway) == [(PROMPT, ["failed", "worked"])]


@pytest.mark.parametrize("given", ["", "[]", '{"hook_event_name": "PreToolUse"}'])
def test_it_exits_0_on_bad_input_and_says_why(given, tmp_path):
    done = Hook(tmp_path).run(given=given)
    assert done.stdout == ""
    assert "the hook did nothing" in done.stderr


@pytest.mark.parametrize(
    "remote",
    [
        "https://ann:s3cret@git.example/ports/Harbour.git",
        "https://git.example/ann/harbour/?token=s3cret",
        "ssh://ann@git.example:2222/ports/harbour.git/",
        "git@git.example:harbour.git",
        "/srv/git/harbour/.git",
    ],
)
def test_clones_share_the_name_in_their_remote_as_their_scope(remote, tmp_path):
    assert scope_of(repository(tmp_path / "a copy", remote)) == "harbour"


def test_with_no_remote_the_scope_is_the_top_folder_and_never_a_home(tmp_path):
    top = repository(tmp_path / "Harbour")
    git = [program("git"), "-C", top, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run([*git, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "A"], check=True)
    subprocess.run([*git, "worktree", "add", "-q", tmp_path / "branch"], check=True)
    (top / "docs").mkdir()
    folders = [top, top / "docs", tmp_path / "branch", tmp_path / "gone", tmp_path / "home" / "ann"]
    assert list(map(scope_of, folders)) == ["harbour", "harbour", "harbour", "gone", ""]


async def test_a_users_correction_stays_in_its_run_and_is_learned(tenant, tmp_path):
    hook, done = Hook(tmp_path, tenant.environment), {"stdout": "added 1 package", "stderr": ""}
    for package in ("dayjs", "zod"):
        session = Session(hook)
        session.send("UserPromptSubmit", prompt=f"Add {package}.")
        session.bash("PostToolUse", f"npm install {package}", tool_response=done)
        session.send("UserPromptSubmit", prompt="No, use pnpm.")
        session.bash("PostToolUse", f"pnpm add {package}", tool_response=done)
        session.send("SessionEnd")
    await tenant.runs(2)
    advice = Session(hook).send("UserPromptSubmit", prompt="Add lodash.")["additionalContext"]
    assert "Users corrected `npm install" in advice
