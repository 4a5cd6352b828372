"""Names the scope of a coding agent's run after the repository in which it works."""

import re
from collections.abc import Collection

from hippostream.runs.values import as_object

_FOLDER = re.compile(r"(?:Primary working directory: |<env>\s*Working directory: |<cwd>)([^\n<]+)")
_HOME = re.compile(r"/?|/root|(?:/var|/mnt/\w)?/(?:home|Users)/[^/]+|\w:(?:/Users/[^/]+)?")


def scope_in(instructions: str, turn: object = None) -> str:
    """Returns the scope by what a harness says in its context, or Codex in a turn's metadata."""
    folder = found[1].strip() if (found := _FOLDER.search(instructions)) else ""
    for top, about in as_object(as_object(turn).get("workspaces")).items():
        remotes = as_object(as_object(about).get("associated_remote_urls"))
        if folder.startswith(top) or not folder:
            url = remotes.get(main_remote(remotes), "")
            return scope_of_remote(str(url)) or scope_of_folder(top)
    return scope_of_folder(folder)


def main_remote(names: Collection[str]) -> str:
    """Without an origin it is the first by name, as not every harness keeps git's own order."""
    return "origin" if "origin" in names else min(names, default="")


def scope_of_remote(url: str) -> str:
    """A scope is a repository's bare name, as a host or an owner may hold a token or a person."""
    path = re.sub(r"^[\w+]+://[^/]*|[?#].*", "", url).rstrip("/\\").removesuffix(".git")
    return re.split(r"[/:\\]", path.rstrip("/\\"))[-1].lower()


def scope_of_folder(path: str) -> str:
    """A home folder has the empty scope, as its name is a person's."""
    top = path.replace("\\", "/").partition("/.claude/worktrees/")[0].rstrip("/")
    return "" if _HOME.fullmatch(top) else top.rpartition("/")[2].removesuffix(".git").lower()
