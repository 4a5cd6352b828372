"""What every dialect is, and the plain messages that it is translated into."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_text, listed

_OF_A_TOOL = re.compile(
    r"tool|function|call(?!back)|result|output|observation|(?<![a-z])action", re.I
)


class Dialect(NamedTuple):
    name: str
    claims: Callable[[Fields], bool]
    """Whether this one record shows that its transcript is in the dialect."""
    translate: Callable[[Sequence[Fields]], Iterable[Fields]]
    """A whole transcript. What is not in the dialect is passed on as it is."""


def said(role: str, content: object) -> Fields:
    return {"role": role, "content": content}


def thought(text: object) -> Fields:
    """Unlike a reply, it is not searched for calls."""
    return {"role": "assistant", "reasoning": text_in(text)}


def called(tool: object, arguments: object, call_id: object = None) -> Fields:
    call = {"name": tool or "tool", "arguments": arguments, "id": _id(call_id)}
    return {"role": "assistant", "tool_calls": [call]}


def returned(content: object, call_id: object = None, is_error: bool | None = None) -> Fields:
    return {"role": "tool", "content": content, "tool_call_id": _id(call_id), "is_error": is_error}


def unplaced(name: str) -> Fields:
    """Stands for what may have been a call or a result, so that it is counted."""
    return {"role": "system", "unplaced": name[:60]}


def unknown(kind: str) -> list[Fields]:
    """Logs gain new kinds of bookkeeping all the time. Only a tool's is worth a mention."""
    return [unplaced(kind)] if is_of_a_tool(kind) else []


def is_of_a_tool(kind: str) -> bool:
    return _OF_A_TOOL.search(kind) is not None


def type_of(record: Fields) -> str:
    return str(record.get("type") or "")


def text_in(content: object) -> str:
    """Of a text, or of blocks of text."""
    texts = (each.get("text") if isinstance(each, dict) else each for each in listed(content))
    return "\n".join(filter(None, map(as_text, texts)))


def _id(call_id: object) -> str | None:
    return None if call_id is None else str(call_id)
