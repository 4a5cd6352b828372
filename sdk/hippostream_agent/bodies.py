"""Any library's messages as JSON that the gateway takes, however long the run is."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

Fields = dict[str, Any]

_MOST_BYTES = 950_000  # an event may have 1,000,000, with the fields that the gateway adds
_MOST_MESSAGES = 3_000  # a run may have 2,000 steps, and a step is mostly two messages
_MOST_TOOLS, _MOST_BYTES_OF_TOOLS = 1_000, 400_000
_DEEPEST = 28  # an event may be nested 32 deep
_LONGEST_TEXTS = (16_000, 4_000, 1_000)  # tried in turn; the memory keeps 600 of a result
_CHARS_AN_ENTRY = 20
_CUT, _BINARY = " [...] ", "[binary data]"
_BASE64 = re.compile(r"data:[^,]{0,200};base64,[\w+/=-]*|[\w+/=-]{4000,}", re.ASCII)
_ADVICE = re.compile(rb'(<hippostream>)(?>(?:[^"\\<]++|\\.|<(?!/?hippostream>))*)(</hippostream>)')


def encoded(fields: Mapping[str, Any]) -> bytes:
    """Too long a run loses the middle of its long texts first, and then its oldest steps."""
    body = plain({name: value for name, value in fields.items() if value is not None})
    tools = body.pop("tools", ())
    # A part of the list would hide the other tools, while without any the gateway assumes nothing.
    if 0 < len(tools) <= _MOST_TOOLS and len(_json(tools)) <= _MOST_BYTES_OF_TOOLS:
        body["tools"] = tools
    if not (messages := body.get("messages")):
        return _json(body)
    messages = _latest(messages, _MOST_MESSAGES)
    longest_texts = iter(_LONGEST_TEXTS)
    while len(whole := _json(body | {"messages": messages})) > _MOST_BYTES:
        if longest := next(longest_texts, None):
            messages = [shortened(message, longest) for message in messages]
        elif len(fewer := _latest(messages, len(messages) * 3 // 4)) < len(messages):
            messages = fewer
        else:
            break
    return whole


def without_advice(body: bytes) -> bytes:
    """Empties the advice's tags, which stay to show a call that a warning stood in for."""
    return _ADVICE.sub(rb"\1\2", body)


def plain(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Converts a value to JSON's types, without the files that the memory does not read."""
    if isinstance(value, str):
        return _BINARY if _BASE64.fullmatch(value) else value
    if isinstance(value, bytes | bytearray):
        return _BINARY
    if value is None or isinstance(value, int) or _is_finite(value):
        return value
    if id(value) in within or len(within) == _DEEPEST:
        return _CUT
    within = (*within, id(value))
    if (fields := _fields_of(value)) is not None:
        return {str(name): plain(each, within) for name, each in fields.items()}
    if isinstance(value, Sequence):
        return [plain(each, within) for each in value]
    return str(value)


def _is_finite(value: object) -> bool:
    return isinstance(value, float) and math.isfinite(value)


def _fields_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "__dataclass_fields__"):
        from dataclasses import fields  # slow to import, and the hook has no use for it

        names = (field.name for field in fields(value))
        return {name: getattr(value, name, None) for name in names if not name.startswith("_")}
    return dict(value) if hasattr(value, "model_dump") else None  # a pydantic model


def shortened(value: Any, longest: int) -> Any:
    most = longest // _CHARS_AN_ENTRY
    if isinstance(value, dict):
        return {name: shortened(each, longest) for name, each in islice(value.items(), most)}
    if isinstance(value, list):
        return [shortened(each, longest) for each in value[:most]]
    if not isinstance(value, str) or len(value) <= longest:
        return value
    # Arguments and results often come as JSON in a text, and must still be read as JSON.
    if (inner := _parsed(value)) and len(
        text := _json(shortened(inner, longest // 2))
    ) <= 2 * longest:
        return text.decode()
    return value[: longest * 3 // 4] + _CUT + value[-longest // 4 :]


def _parsed(text: str) -> Any:
    try:
        return plain(json.loads(text)) if text.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _latest(messages: list[Any], count: int) -> list[Any]:
    """Keeps the latest messages and the opening request, which is the run's problem."""
    opening = next((n for n, each in enumerate(messages, 1) if not _is_system_prompt(each)), 0)
    return messages[:opening] + messages[max(opening, len(messages) - count) :]


def _is_system_prompt(message: Any) -> bool:
    role = isinstance(message, dict) and (message.get("role") or message.get("type"))
    return role in ("system", "developer")


def _json(value: Any) -> bytes:
    # Half of a surrogate pair has no UTF-8, and the gateway would refuse its escape.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
