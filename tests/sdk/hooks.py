"""Runs the hook as a coding agent does: a process for each event, which it reads as JSON."""

import json
import os
import subprocess
import sys
import tomllib
import uuid

from tests.support.commands import ROOT

WRONG, RIGHT = "make check", "make test"
ERROR = "Exit code 2\nmake: *** No rule to make target 'check'.  Stop."


def command_in(folder):
    """Writes the script that pip would, for this checkout's SDK."""
    project = tomllib.loads((ROOT / "sdk" / "pyproject.toml").read_text())["project"]
    [(name, target)] = project["scripts"].items()
    module, function = target.split(":")
    folder.mkdir(parents=True, exist_ok=True)
    (script := folder / name).write_text(
        f"#!{sys.executable} -S\nimport sys\nsys.path.insert(0, {str(ROOT / 'sdk')!r})\n"
        f"from {module} import {function}\nsys.exit({function}())\n"
    )
    script.chmod(0o755)
    return script


class Hook:
    """With `-S` it has no installed package at hand, so it fails if it imports one."""

    def __init__(self, home, environment=None):
        self.command = command_in(home / "my tools")
        self.environment = {"HOME": str(home), "PATH": os.defpath, **(environment or {})}

    def run(self, *arguments, given="", status=0):
        options = {"env": self.environment, "capture_output": True, "text": True}
        done = subprocess.run([self.command, *arguments], input=given, **options)
        assert done.returncode == status, done.stderr
        return done


class Session:
    def __init__(self, hook, cwd="/srv/harbour"):
        self.hook, self.common = hook, {"session_id": f"../{uuid.uuid4()}", "cwd": str(cwd)}

    def send(self, name, **fields):
        event = {**self.common, "hook_event_name": name, **fields}
        done = self.hook.run(given=json.dumps(event))
        assert "did nothing" not in done.stderr
        output = json.loads(done.stdout or "{}")
        return output.get("hookSpecificOutput", output) or None

    def bash(self, name, command, **fields):
        arguments = {"command": command, "description": f"As at {name}"}
        call = {"tool_name": "Bash", "tool_input": arguments, "tool_use_id": command}
        return self.send(name, **call, **fields)

    def fails(self, **fields):
        return self.bash("PostToolUseFailure", WRONG, error=ERROR, **fields)

    def passes(self, **fields):
        response = {"stdout": "9 passed", "stderr": ""}
        return self.bash("PostToolUse", RIGHT, tool_response=response, **fields)

    def repairs_its_call(self, prompt):
        return [
            self.send("UserPromptSubmit", prompt=prompt),
            self.fails(),
            self.passes(),
            self.send("Stop", last_assistant_message="They pass."),
        ]
