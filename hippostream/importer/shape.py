"""What every reader of a kind of row is."""

import ast
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import parsed

_LONGEST_LITERAL = 100_000
_STRING = re.compile(r"""('(?>(?:[^'\\]++|\\.)*)'?|"(?>(?:[^"\\]++|\\.)*)"?)(\s++(?=['"]))?""")


class Shape(NamedTuple):
    name: str
    matches: Callable[[Collection[str]], bool]
    """By the plain names of a row's fields, so that it can tell a table's header too."""
    read: Callable[[Fields], Fields | None]
    """Takes what it uses out of the row, and returns an event's fields. None to pass the row on."""


def listed(names: str) -> tuple[str, ...]:
    return tuple(names.split())


def has(names: Collection[str], *wanted: tuple[str, ...]) -> bool:
    """Whether there is one name of each group."""
    return all(any(name in names for name in group) for group in wanted)


def take(row: Fields, names: tuple[str, ...]) -> Any:
    return next((row.pop(name) for name in names if name in row), None)


def structured(value: Any) -> Any:
    """A table's cell may hold a list or an object, as JSON or as Python prints it."""
    value = parsed(value)
    if isinstance(value, str) and value.startswith(("['", '["', "[{'", "{'", "[True", "[False")):
        try:
            if len(value) <= _LONGEST_LITERAL:
                return ast.literal_eval(_with_commas(value))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    return value


def _with_commas(printed: str) -> str:
    """numpy prints none between its strings, which Python would then join."""
    return _STRING.sub(lambda found: found[1] + ("," if found[2] else ""), printed)


def text_of(value: Any) -> Any:
    """A number where text was expected is its digits. What is neither is left to be refused."""
    return str(value) if type(value) in (int, float, bool) else value
