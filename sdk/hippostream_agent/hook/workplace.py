"""Finds the scope and the data subject of a coding agent's run, with no setting."""

import getpass
import re
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from hippostream_agent.gateway import digest, setting

_HOMES = ("home", "Users")
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_LESSONS = re.compile(r"<!-- hippostream:begin -->(.*?)<!-- hippostream:end -->", re.DOTALL)


def labels_for(folder: Path) -> dict[str, str]:
    return {"scope": setting("SCOPE") or scope_of(folder), "data_subject": data_subject()}


def scope_of(folder: Path) -> str:
    """Returns the repository's bare name, which `git clone` also gives to its folder.

    The host and the owner are left out. They may hold a token or a user's name, and the proxy,
    which is often told only the folder, could not arrive at the same scope.
    """
    listed = _git(folder, "config", "--get-regexp", r"^remote\..*\.url$").splitlines()
    remotes = dict(line.partition(" ")[::2] for line in listed)
    first = min(remotes, key=lambda key: key.removesuffix(".url"), default="")
    if url := remotes.get("remote.origin.url") or remotes.get(first):
        path = re.sub(r"^[\w+]+://[^/]*|[?#].*", "", url).rstrip("/\\").removesuffix(".git")
        if name := re.split(r"[/\\:]", path.rstrip("/\\"))[-1]:
            return name.lower()
    # All worktrees of a repository share this folder.
    top = (folder / _git(folder, "rev-parse", "--git-common-dir")).resolve()
    top = top.parent if top.name.startswith(".") and (top / "HEAD").is_file() else top
    is_a_home = top == Path.home().resolve() or top.parent.name in _HOMES
    return "" if is_a_home else top.name.removesuffix(".git").lower()


def written_lessons(folder: Path) -> str:
    """Returns the lessons that were exported to the agent's instructions, and need no repeating."""
    found = []
    for each in {folder, folder / _git(folder, "rev-parse", "--show-cdup")}:
        for name in _INSTRUCTIONS:
            with suppress(OSError):
                found += _LESSONS.findall((each / name).read_text("utf-8", "replace"))
    return "\n".join(found)


def data_subject() -> str:
    """One person has the same in every session and agent, and with git's email on every machine."""
    if given := setting("DATA_SUBJECT"):
        return given
    login = _git(Path(), "config", "--global", "--includes", "user.email").lower()
    if not login:
        with suppress(KeyError, OSError):  # a container's user may have no name
            login = getpass.getuser()
        login += f"@{socket.gethostname()}"
    return f"user-{digest(login)}"


def _git(folder: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace").strip()
