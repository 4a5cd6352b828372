"""What a message can hold, whatever its dialect."""

from typing import Any, NamedTuple

import orjson

from hippostream.runs.traces.fields import Fields
from hippostream.schemas.unicode import load_json


class Words(NamedTuple):
    """Said or thought."""

    text: str


class Call(NamedTuple):
    tool: str
    action: str
    """The whole call, as it is shown."""
    id: str | None = None
    in_prose: bool = False
    """If so, its result may come as a user's message."""

    @property
    def arguments(self) -> Any:
        """As JSON if they are that, or else as text."""
        given = self.action.removeprefix(self.tool).strip()
        return parsed(given[1:-1] if given[:1] + given[-1:] in ("()", "[]") else given)


class Result(NamedTuple):
    text: str
    call_id: str | None = None
    is_error: bool | None = None
    """None if the message does not say."""


class Unplaced(NamedTuple):
    """It looks like a call or a result, and could not be read as one."""

    name: str


Part = Words | Call | Result


def call_of(tool: object, arguments: object, call_id: object = None) -> Call:
    name = str(tool or "tool")
    return Call(name, f"{name}({as_text(parsed(arguments))})", str(call_id) if call_id else None)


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
