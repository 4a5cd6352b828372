"""The lines of a Codex rollout, which wrap the items of the Responses API."""

import re
from collections.abc import Iterator, Sequence

from hippostream.runs.formats.dialect import Dialect, is_of_a_tool, said, text_in, type_of
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_object, listed

_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_OF_AN_OLD_HEADER = {"id", "timestamp", "instructions"}
# Codex gives the model its surroundings in the user's name.
_CONTEXT = re.compile(
    r"\s*(?:# AGENTS\.md instructions|</?image\b[^>]*>\s*\Z"
    r"|<(skill|[a-z]++(?:[_ ][a-z]++){1,4})[^>]*+>.*</\1>\s*\Z)",
    re.DOTALL,
)
_AFTER_THE_EDITORS_STATE = "## My request for Codex:"


def header_of(line: Fields) -> Fields | None:
    """What begins a session. The first versions wrote it, and the items, with no wrapping."""
    if type_of(line) == "session_meta":
        return as_object(line.get("payload"))
    return line if line.keys() - {"git"} == _OF_AN_OLD_HEADER else None


def item_of(line: Fields) -> Fields | None:
    """The other lines repeat the items for the screen, or keep the books."""
    if "payload" in line:
        return as_object(line["payload"]) if type_of(line) == "response_item" else None
    return None if _claims(line) else line


def typed_in(line: Fields) -> str:
    """What the user has typed, as it is shown on the screen."""
    event = as_object(line.get("payload"))
    return text_in(event.get("message")) if type_of(event) == "user_message" else ""


def _claims(line: Fields) -> bool:
    if "payload" in line:
        return type_of(line) in _LINES
    return line.keys() == {"record_type"} or ("instructions" in line and bool(header_of(line)))


def _translate(lines: Sequence[Fields]) -> Iterator[Fields]:
    typed = set(map(typed_in, lines))
    for item in filter(None, map(item_of, lines)):
        if item.get("role") == "user":
            blocks = (_as_typed(block, typed) for block in listed(item.get("content")))
            yield said("user", list(filter(None, blocks)))
        elif "role" in item or type_of(item) == "reasoning" or is_of_a_tool(type_of(item)):
            yield item


def _as_typed(block: object, typed: set[str]) -> object:
    if not (text := text_in([block])):
        return block
    is_context = text not in typed and _CONTEXT.match(text)
    return None if is_context else text.split(_AFTER_THE_EDITORS_STATE, 1)[-1]


CODEX = Dialect("Codex session", _claims, _translate)
