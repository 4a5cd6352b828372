"""Hands a call to the reader for its kind of tool."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from hippostream.actions.editors import editor_actions
from hippostream.actions.json_tools import json_action, snake_case
from hippostream.actions.model import Action, Hazard, opaque
from hippostream.actions.shell import shell_actions

_SHELL = re.compile(
    r"(?:(?:run|exec|execute|local)_(?:in_)?)?(?:bash|shell|terminal|sh|zsh)"
    r"(?:_(?:cmd|commands?|tool|exec|execute))?"
)
# Under the name of a server, these may run the commands of anything.
_SHELL_IF_ALONE = re.compile(r"(?:container_)?exec|run|cmd|(?:run|exec|execute)_(?:cmd|commands?)")
_DATABASE = re.compile(
    r"sql|postgres|(?:^|_)(?:db|database|pg|query|duckdb|bigquery|snowflake)(?:_|$)"
)
_STATEMENT = re.compile(
    r"(?>(?:\s|\(|--.*\n|/\*.*?\*/)*)(SELECT|WITH|INSERT|UPDATE|DELETE|CREATE|ALTER|DROP|TRUNCATE|SHOW"
    r"|DESC|DESCRIBE|EXPLAIN|PRAGMA|GRANT|REVOKE|SET|USE|BEGIN|MERGE|REPLACE|COPY|CALL)\b",
    re.IGNORECASE,
)
_PROSE = re.compile(r"""^[^'"]* (?:the|me|my|our|of|an) """, re.IGNORECASE)


def actions_of(
    tool: str, arguments: object, schema: Mapping[str, Any] | None = None
) -> tuple[Action, ...]:
    """What a call does. There is always an action: what cannot be read is an opaque one.

    `arguments` are parsed JSON or a bare string, and `schema` is the JSON schema of the tool's
    parameters, which may also hold MCP's `annotations`.
    """
    try:
        return _actions(tool, arguments, schema if isinstance(schema, Mapping) else {})
    except RecursionError:
        return (replace(opaque("json", ""), verb=tool),)


def _actions(tool: str, arguments: object, schema: Mapping[str, Any]) -> tuple[Action, ...]:
    name = snake_case(_own_name(tool))
    if tool_family(tool) == "shell" and (actions := _shell_actions(arguments)):
        return actions
    if actions := editor_actions(name, arguments):
        return actions
    if query := _query(snake_case(tool), arguments):
        from hippostream.actions.sql import sql_actions  # sqlglot is slow to import

        return sql_actions(query)
    if name == "apply_patch" or (isinstance(arguments, str) and arguments.lstrip()[:1] == "{"):
        return (replace(opaque("json", str(arguments)), verb=tool),)
    return (json_action(tool, arguments, schema),)


@lru_cache(1024)
def tool_family(tool: str) -> str:
    """Returns "shell" for every shell, and its own name for any other tool."""
    is_shell = _SHELL.fullmatch(snake_case(_own_name(tool)))
    return "shell" if is_shell or _SHELL_IF_ALONE.fullmatch(snake_case(tool)) else tool


@lru_cache(1024)
def _own_name(tool: str) -> str:
    """Returns a tool's name without that of its server or namespace."""
    return re.split(r"__|[./:]", tool)[-1]


def _shell_actions(arguments: object) -> tuple[Action, ...]:
    given = arguments if isinstance(arguments, dict) else {"command": arguments}
    named = {snake_case(key): value for key, value in given.items()}
    keys = ("command", "cmd", "commands", "command_line", "script", "input", "code")
    key = next((key for key in keys if named.get(key)), "")
    match command := named.get(key):
        case ["apply_patch", str(patch)]:
            return editor_actions("apply_patch", patch)
        case [str(shell), "-c" | "-lc", str(script)] if shell.endswith("sh"):
            command = script
        case [*words]:
            command = ("\n".join if key == "commands" else shlex.join)(map(str, words))
    if not isinstance(command, str):
        return ()
    if re.match(r"\s*apply_patch\b", command):
        return editor_actions("apply_patch", command)
    actions = shell_actions(command)
    leaves_sandbox = named.get("sandbox_permissions") == "require_escalated" or any(
        named.get(key) for key in ("dangerously_disable_sandbox", "with_escalated_permissions")
    )
    if leaves_sandbox:
        return tuple(replace(each, hazards=each.hazards | {Hazard.BYPASS}) for each in actions)
    return actions


def _query(tool: str, arguments: object) -> str | None:
    """Returns the SQL in a call, which "Select committee" and "show me flights" are not."""
    given = arguments if isinstance(arguments, dict) else {"query": arguments}
    for key, value in given.items():
        name = snake_case(key)
        if not isinstance(value, str) or not re.search(r"sql|query$|^(?:statement|q)$", name):
            continue
        if "sql" in name or ("sql" in tool and not re.search("search|ask|doc|to_sql", tool)):
            return value
        if statement := _STATEMENT.match(value):
            is_in_capitals = statement[1].isupper() and re.search("FROM|INTO|SET|TABLE", value)
            is_for_a_database = _DATABASE.search(tool) and "search" not in tool
            if is_in_capitals or (is_for_a_database and not _PROSE.search(value[:60])):
                return value
    return None
