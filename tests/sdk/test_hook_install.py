import json
import shlex

import pytest

from tests.sdk.hooks import Hook

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini-cli": ".gemini/settings.json",
}
LINT = {"type": "command", "command": "lint --all"}
THEIRS = {"theme": "Łódź", "hooks": {"SessionEnd": [{"matcher": "*", "hooks": [LINT]}], "Idle": []}}


def commands(file, event):
    groups = json.loads(file.read_text())["hooks"][event]
    return [hook["command"] for group in groups for hook in group["hooks"]]


@pytest.mark.parametrize("agent", FILES)
def test_it_is_installed_once_beside_the_users_settings_and_can_be_undone(agent, tmp_path):
    hook, file, linked = Hook(tmp_path), tmp_path / FILES[agent], tmp_path / "dotfile"
    linked.write_text(json.dumps(THEIRS))
    linked.chmod(0o640)
    file.parent.mkdir()
    file.symlink_to(linked)
    for _ in range(2):
        hook.run("install", agent)
    assert commands(linked, "SessionEnd") == ["lint --all", shlex.quote(str(hook.command))]
    hook.run("uninstall")
    assert json.loads(file.read_text()) == THEIRS
    assert (file.is_symlink(), file.stat().st_mode & 0o777) == (True, 0o640)


def test_it_replaces_a_hook_that_was_added_by_hand(tmp_path):
    hook, file = Hook(tmp_path), tmp_path / "project.json"
    ours = {"type": "command", "command": "hippostream-hook"}
    file.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [ours, LINT]}]}}))
    hook.run("install", "claude-code", "--settings", file)
    assert commands(file, "Stop") == ["lint --all", shlex.quote(str(hook.command))]


def test_a_file_that_it_made_goes_when_it_is_undone(tmp_path):
    hook = Hook(tmp_path, {"CODEX_HOME": str(tmp_path / "moved")})
    hook.run("install", "codex")
    assert commands(tmp_path / "moved" / "hooks.json", "Stop")
    hook.run("uninstall", "codex")
    assert not list((tmp_path / "moved").iterdir())


@pytest.mark.parametrize("text", ["// dark\n{}", "[]", '{"hooks": {"Stop": "lint"}}'])
def test_settings_that_it_cannot_read_are_left_as_they_are(text, tmp_path):
    (file := tmp_path / "settings.json").write_text(text)
    done = Hook(tmp_path).run("install", "claude-code", "--settings", file, status=1)
    assert f"{file} was left as it is" in done.stderr
    assert file.read_text() == text
