"""The logs that coding agents keep on this machine, and the repositories that they are about."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

_HOMES = re.compile(r"/?|/root|/(?:home|Users)/[^/]+|\w:(?:/Users/[^/]+)?")


def local_logs() -> dict[str, Path]:
    """Returns the folders that exist, by the names of their agents."""
    claude = os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
    codex = os.environ.get("CODEX_HOME") or Path.home() / ".codex"
    folders = {"Claude Code": Path(claude, "projects"), "Codex": Path(codex, "sessions")}
    return {agent: folder for agent, folder in folders.items() if folder.is_dir()}


@cache
def scope_of(folder: str) -> str:
    """Returns the bare name of a folder's repository, which is the scope that the hook gives it.

    That is the name of its remote, or else of its main checkout, or else of the folder itself.
    """
    remotes = _git(folder, "remote").split()
    remote = remotes and ("origin" if "origin" in remotes else remotes[0])
    if remote and (url := _git(folder, "config", "--get", f"remote.{remote}.url")):
        path = re.sub(r"^[\w+]+://[^/]*|[?#].*", "", url).rstrip("/\\").removesuffix(".git")
        if name := re.split(r"[/:\\]", path.rstrip("/\\"))[-1]:
            return name.lower()
    checkout = _git(folder, "worktree", "list", "--porcelain").partition("\n")[0]
    top = (checkout.removeprefix("worktree ") or folder).replace("\\", "/")
    top = top.partition("/.claude/worktrees/")[0].rstrip("/")
    is_a_home = _HOMES.fullmatch(top) or Path(top) == Path.home()
    return "" if is_a_home else top.rpartition("/")[2].removesuffix(".git").lower()


def _git(folder: str, *arguments: str) -> str:
    """Returns nothing if git is missing, or the folder has gone or is in no repository."""
    try:
        command = ["git", "-C", folder, *arguments]
        done = subprocess.run(command, capture_output=True, check=True, timeout=5)
    except (OSError, ValueError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()
