"""`hippostream-hook install` and `uninstall`, which edit a coding agent's settings."""

import argparse
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from hippostream_agent.bodies import Fields
from hippostream_agent.hook.workplace import data_subject

_COMMAND = "hippostream-hook"
_OURS = re.compile(rf"""(?:^|[/\\]){_COMMAND}(?:\.exe)?['"]?$""")


class _Agent(NamedTuple):
    program: str
    variable: str
    """Names another folder for the settings, or for Gemini CLI another home."""
    file: str
    events: str
    next_step: str = ""

    @property
    def settings(self) -> Path:
        moved = os.environ.get(self.variable)
        if moved and self.program != "gemini":
            return Path(moved) / self.file
        return Path(moved or Path.home()) / f".{self.program}" / self.file


AGENTS = {
    "claude-code": _Agent(
        "claude",
        "CLAUDE_CONFIG_DIR",
        "settings.json",
        "UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure PostToolBatch Stop"
        " SubagentStart SubagentStop SessionEnd",
    ),
    "codex": _Agent(
        "codex",
        "CODEX_HOME",
        "hooks.json",
        "UserPromptSubmit PreToolUse PostToolUse Stop SubagentStop SessionEnd",
        " Codex runs a new hook only once you have trusted it under /hooks.",
    ),
    "gemini-cli": _Agent(
        "gemini",
        "GEMINI_CLI_HOME",
        "settings.json",
        "BeforeAgent BeforeTool AfterTool AfterAgent SessionEnd",
    ),
}


def main() -> None:
    about = "Adds the hook to a coding agent's settings, or takes it out. The rest of them stays."
    parser = argparse.ArgumentParser(_COMMAND, description=about)
    parser.add_argument("action", choices=["install", "uninstall"])
    parser.add_argument("agent", nargs="?", choices=AGENTS, help="by default, each that is found")
    parser.add_argument("--settings", type=Path, help="a file to edit in place of the user's own")
    given = parser.parse_args()
    if given.settings and not given.agent:
        parser.error("--settings needs the agent's name")
    found = [a for a in AGENTS.values() if a.settings.parent.is_dir() or shutil.which(a.program)]
    if not (agents := [AGENTS[given.agent]] if given.agent else found):
        parser.error(f"no coding agent was found, so name one of {', '.join(AGENTS)}")
    installs = given.action == "install"
    for agent in agents:
        file = given.settings or agent.settings
        try:
            _edit(file, agent.events.split() if installs else [])
        except (OSError, ValueError) as error:
            sys.exit(f"{_COMMAND}: {file} was left as it is: {error}")
        print(f"The hook is in {file}.{agent.next_step}" if installs else f"No hook is in {file}.")
    if installs:
        print(f"Your runs have the data subject {data_subject()}.")


def _edit(file: Path, events: list[str]) -> None:
    """Leaves the hook at just these events."""
    text = file.read_text("utf-8-sig") if file.exists() else ""
    try:
        before = json.loads(text.strip() or "{}")
        after = _with_hook(before, events)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not plain JSON, and any comments would be lost: {error}") from None
    except (AttributeError, TypeError):
        raise ValueError("its `hooks` are not lists of groups under the events' names") from None
    if after == before:
        return
    if not after and not file.is_symlink():
        file.unlink()
        return
    file = file.resolve()  # it may be a link into a repository of dotfiles
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as new:
        new.write(f"{json.dumps(after, indent=2, ensure_ascii=False)}\n".encode())
    if file.exists():
        shutil.copymode(file, new.name)
    Path(new.name).replace(file)


def _with_hook(settings: Fields, events: list[str]) -> Fields:
    hooks = dict(settings.get("hooks", {}))
    for event, groups in list(hooks.items()):
        if isinstance(groups, list) and (theirs := _without_hook(groups)) != groups:
            hooks[event] = theirs
            if not theirs and event not in events:
                del hooks[event]
    for event in events:
        if not isinstance(groups := hooks.get(event, []), list):
            raise TypeError
        hooks[event] = [*groups, {"hooks": [{"type": "command", "command": _path()}]}]
    if hooks:
        return settings | {"hooks": hooks}
    return {name: value for name, value in settings.items() if name != "hooks" or not value}


def _without_hook(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        hooks = group.get("hooks", []) if isinstance(group, dict) else []
        theirs = [each for each in hooks if not _OURS.search(each.get("command", ""))]
        if theirs == hooks or theirs:
            kept.append(group if theirs == hooks else group | {"hooks": theirs})
    return kept


def _path() -> str:
    """The agent's PATH may lack the environment that this command is installed in."""
    own = Path(sys.argv[0]).absolute()
    return shlex.quote(own.as_posix()) if _OURS.search(own.name) else _COMMAND
