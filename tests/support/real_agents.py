"""The real Claude Code, Codex and Gemini CLI, each started with a new home and a made-up key."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

from filelock import FileLock

from hippostream.settings import cache_folder
from tests.support.programs import program
from tests.support.servers.upstream import ToolCall


class RealAgent:
    """`url` is the base of a provider's API on loopback, and ends in /v1."""

    name: str
    package: str
    version: str
    command: str

    def __init__(self, home, url, *, headers=None, environment=None):
        self.home, self.url, self.headers = home, url, headers or {}
        home.mkdir(parents=True, exist_ok=True)
        path = os.pathsep.join([str(Path(program("node")).parent), os.defpath])
        self.environment = {"HOME": str(home), "PATH": path, **(environment or {})}

    @classmethod
    def installed(cls):
        """The path of its command. The first call installs it into the product's cache folder."""
        npm, folder = program("npm"), cache_folder() / "agents" / f"{cls.name}-{cls.version}"
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (done := folder / "installed").exists():
                package, quietly = f"{cls.package}@{cls.version}", ["--no-audit", "--no-fund"]
                subprocess.run([npm, "install", "--prefix", folder, *quietly, package], check=True)
                done.touch()
        return folder / "node_modules" / ".bin" / cls.command

    async def ask(self, task, folder, *options):
        """Has it do a task in a folder, and returns what it printed."""

        def run():
            arguments, environment = self.start(task, options)
            return subprocess.run(
                [self.installed(), *arguments],
                cwd=folder,
                env=environment | self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=300,
            )

        done = await asyncio.to_thread(run)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


class ClaudeCode(RealAgent):
    name, command = "claude-code", "claude"
    package, version = "@anthropic-ai/claude-code", "2.1.358"

    @staticmethod
    def shell(command):
        return ToolCall("Bash", {"command": command})

    def start(self, task, options):
        allowed = ["--allowedTools", "Bash(make:*)", "--permission-mode", "default"]
        return [*allowed, *options, "-p", task], {
            "ANTHROPIC_BASE_URL": self.url.removesuffix("/v1"),
            "ANTHROPIC_API_KEY": "made-up",
            "ANTHROPIC_CUSTOM_HEADERS": "\n".join(f"{n}: {v}" for n, v in self.headers.items()),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }


class Codex(RealAgent):
    name = command = "codex"
    package, version = "@openai/codex", "0.177.4"

    @staticmethod
    def shell(command):
        return ToolCall("exec_command", {"cmd": command, "login": False})

    def start(self, task, options):
        headers = ",".join(f'"{name}"="{value}"' for name, value in self.headers.items())
        provider = f'name="p",base_url="{self.url}",wire_api="responses",http_headers={{{headers}}}'
        settings = ['model_provider="p"', f"model_providers.p={{{provider}}}"]
        # Each of these would call its maker.
        settings += ["analytics.enabled=false", "features.plugins=false", "features.apps=false"]
        settings += ["check_for_update_on_startup=false"]
        own = ["--skip-git-repo-check", "-m", "scripted", *(f"--config={s}" for s in settings)]
        return ["exec", *own, *options, task], {}


class GeminiCli(RealAgent):
    name, command = "gemini-cli", "gemini"
    package, version = "@google/gemini-cli", "0.72.0"

    @staticmethod
    def shell(command):
        return ToolCall("run_shell_command", {"command": command})

    def start(self, task, options):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "tools": {"allowed": ["run_shell_command(make)"], "useRipgrep": False},
        }
        (file := self.home / ".gemini" / "settings.json").parent.mkdir(exist_ok=True)
        file.write_text(
            json.dumps(settings | json.loads(file.read_text() if file.exists() else "{}"))
        )
        return ["-m", "scripted", *options, "-p", task], {
            "GOOGLE_GEMINI_BASE_URL": self.url.removesuffix("/v1"),
            "GEMINI_API_KEY": "made-up",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }


def repository(folder, remote=None):
    """A git repository in which `make check` fails, and `make test` works."""
    folder.mkdir(parents=True)
    (folder / "Makefile").write_text("test:\n\t@echo 9 passed\n")
    for arguments in (["init", "--quiet"], *([["remote", "add", "origin", remote]] * bool(remote))):
        subprocess.run([program("git"), "-C", folder, *arguments], check=True)
    return folder
