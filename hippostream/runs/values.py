"""Reads JSON values whose names and types cannot be relied on, as those in a log."""

import ast
import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from hippostream.schemas import Refusal
from hippostream.schemas.limits import MAX_NESTING
from hippostream.schemas.unicode import load_json
from hippostream.schemas.wire import check_depth

Fields = dict[str, Any]

_LEVELS_AROUND = 4  # of a call's arguments, in an event
_LONGEST_LITERAL = 100_000
_STRING = re.compile(r"""('(?>(?:[^'\\]++|\\.)*)'?|"(?>(?:[^"\\]++|\\.)*)"?)(\s++(?=['"]))?""")


def parsed(value: Any) -> Any:
    """Parses an object or a list that came as a string of JSON, and returns all else as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
            orjson.dumps(loaded := load_json(value))  # it reads deeper nesting than it writes
            return loaded
    return value


def structured(value: Any) -> Any:
    """A table's cell may hold a list or an object, as JSON or as Python prints it."""
    value = parsed(value)
    if isinstance(value, str) and value.startswith(("['", '["', "[{'", "{'", "[True", "[False")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if len(value) <= _LONGEST_LITERAL:
                # numpy prints no commas between its strings, which Python would then join.
                return ast.literal_eval(_STRING.sub(lambda s: s[1] + "," * bool(s[2]), value))
    return value


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return orjson.dumps(value, default=str).decode()


def shallow(value: Any) -> Any:
    """Returns a value as a text of JSON if it is nested too deeply for an event or a record."""
    try:
        check_depth({"": value}, MAX_NESTING - _LEVELS_AROUND)
    except Refusal:
        return as_text(value)
    return value


def text_in(content: object) -> str:
    """Returns a text as it is, and joins the texts of a list of blocks."""
    texts = (each.get("text") if isinstance(each, dict) else each for each in listed(content))
    return "\n".join(filter(None, map(as_text, texts)))


def bounded(text: str, longest: int, tail: int = 0) -> str:
    """Keeps the beginning of a long text, and its end, where a traceback has its message."""
    if len(text) <= longest:
        return text
    tail = tail or longest // 4
    return f"{text[: longest - tail - 7]} [...] {text[-tail:]}"


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_object(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Fields]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def first_of(fields: Fields, *names: str) -> Any:
    for name in names:  # a generator would double the time of what is called most
        if name in fields and (value := fields[name]) is not None and value != "":
            return value
    return None


def type_of(fields: Fields) -> str:
    return str(fields.get("type") or "")


def has(names: Collection[str], *wanted: tuple[str, ...]) -> bool:
    """Whether there is one name of each group."""
    return all(any(name in names for name in group) for group in wanted)


def take(row: Fields, names: tuple[str, ...]) -> Any:
    return next((row.pop(name) for name in names if name in row), None)


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Problem Type, problem-type and problemType are all problem_type."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID\b)", " ", name).lower()
    return "_".join(re.findall(r"[^\W_]+", words)) or name


def plainly_named(value: object) -> Fields:
    return {plain_name(name): each for name, each in as_object(value).items()}
