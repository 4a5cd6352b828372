"""Reads JSON values whose types cannot be relied on, as those in a log."""

from typing import Any

import orjson

from hippostream.runs.traces.fields import Fields
from hippostream.schemas.unicode import load_json


def parsed(value: Any) -> Any:
    """JSON that came as a string, so that its spacing does not show."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            loaded = load_json(value)
            orjson.dumps(loaded)  # it reads deeper nesting than it writes
        except (orjson.JSONDecodeError, orjson.JSONEncodeError):
            return value
        return loaded
    return value


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return orjson.dumps(value, default=str).decode()


def first_of(fields: dict[str, Any], *names: str) -> Any:
    for name in names:  # a generator would double the time of what is called most
        if name in fields and (value := fields[name]) is not None and value != "":
            return value
    return None


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_object(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Fields]:
    """Those in a list."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def bounded(text: str, longest: int, tail: int = 0) -> str:
    """Keeps the beginning of a long text, and its end, where a traceback has its message."""
    if len(text) <= longest:
        return text
    tail = tail or longest // 4
    return f"{text[: longest - tail - 7]} [...] {text[-tail:]}"
