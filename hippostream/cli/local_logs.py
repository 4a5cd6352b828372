"""The logs that coding agents keep on this machine, and the repositories that they are about."""

import os
import subprocess
from functools import cache
from pathlib import Path

from hippostream.runs.scopes import main_remote, scope_of_folder, scope_of_remote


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
    remote = main_remote(_git(folder, "remote").split())
    if remote and (name := scope_of_remote(_git(folder, "config", f"remote.{remote}.url"))):
        return name
    checkout = _git(folder, "worktree", "list", "--porcelain").partition("\n")[0]
    top = checkout.removeprefix("worktree ") or folder
    return "" if Path(top) == Path.home() else scope_of_folder(top)


def _git(folder: str, *arguments: str) -> str:
    """Returns nothing if git is missing, or the folder has gone or is in no repository."""
    try:
        command = ["git", "-C", folder, *arguments]
        done = subprocess.run(command, capture_output=True, check=True, timeout=5)
    except (OSError, ValueError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()
