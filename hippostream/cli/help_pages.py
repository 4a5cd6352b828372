"""What `--help` prints around the commands' own words."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from hippostream.settings import ENV_PREFIX

ABOUT = """
A shared memory for LLM agents. It learns lessons from their runs, such as the fix of an error that
recurs, and tells the next agent at the step that needs it.

Begin with `hippostream learn`, which needs no service, and then run `hippostream up`.
"""

_COMMANDS_BY_PURPOSE = {
    "Start": "learn up demo doctor",
    "Advice": "lessons advise failures runs mute unmute muted eval",
    "Remember, recall and answer": "import recall ask feedback sources show problems stats",
    "Take things out": "retract forget remove-tenant influenced retired reinstate",
    "Serve": "stream-worker query-worker gateway mcp create-key keys revoke-key topics",
    "Upkeep": "dead-letters export restore rebuild upgrade trim sweep",
}


def write_commands(formatter: Any, summaries: Mapping[str, str]) -> None:
    width = max(map(len, summaries))
    for purpose, names in _COMMANDS_BY_PURPOSE.items():
        with formatter.section(purpose):
            formatter.write_dl([(name.ljust(width), summaries[name]) for name in names.split()])


def write_settings(formatter: Any, rows: Sequence[tuple[str, str]], *, in_full: bool) -> None:
    """There are dozens, so only a command that they are mainly for describes each."""
    with formatter.section(f"Settings, which are also variables such as {ENV_PREFIX}REDACT"):
        if in_full:
            formatter.write_dl(rows)
            return
        names = ", ".join(flag.split()[0] for flag, _ in rows)
        lines = textwrap.wrap(names, formatter.width - 2, break_on_hyphens=False)
        for line in (*lines, "`hippostream up --help` describes each."):
            formatter.write(f"  {line}\n")
