"""The lines of a Codex rollout, which wrap the items of the Responses API."""

from collections.abc import Callable, Sequence

from hippostream.runs.formats.format import Format, LogLine, Read
from hippostream.runs.formats.responses import RESPONSES
from hippostream.runs.harness import typed_and_added
from hippostream.runs.parts import is_of_a_tool
from hippostream.runs.roles import role_of
from hippostream.runs.values import Fields, as_object, text_in, type_of

_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_OF_AN_OLD_HEADER = {"id", "timestamp", "instructions"}


def _header_of(line: Fields) -> Fields | None:
    """A header begins a session. The first versions wrote it, and the items, with no wrapping."""
    if type_of(line) == "session_meta":
        return as_object(line.get("payload"))
    return line if line.keys() - {"git"} == _OF_AN_OLD_HEADER else None


def _item_of(line: Fields) -> Fields | None:
    """The other lines repeat the items for the screen, or keep the books."""
    if "payload" in line:
        return as_object(line["payload"]) if type_of(line) == "response_item" else None
    return None if _claims(line) else line


def _typed_in(line: Fields) -> str:
    """Returns what the user has typed, as it is shown on the screen."""
    event = as_object(line.get("payload"))
    return text_in(event.get("message")) if type_of(event) == "user_message" else ""


def _claims(line: Fields) -> bool:
    if "payload" in line:
        return type_of(line) in _LINES
    return line.keys() == {"record_type"} or ("instructions" in line and bool(_header_of(line)))


def _read(lines: Sequence[Fields]) -> Read:
    typed = set(map(_typed_in, lines))
    items = []
    for item in filter(None, map(_item_of, lines)):
        if item.get("role") == "user":
            blocks, _ = typed_and_added(item.get("content"), tags_are_added=True, typed=typed)
            items.append(item | {"content": blocks})
        elif "role" in item or type_of(item) == "reasoning" or is_of_a_tool(type_of(item)):
            items.append(item)
    return RESPONSES.read(_without_a_greeting(items))


def _without_a_greeting(items: list[Fields]) -> list[Fields]:
    """What the agent says before the user has typed anything only answers its surroundings."""
    for number, item in enumerate(items):
        if is_of_a_tool(type_of(item)):
            return items
        if item.get("role") == "user" and item["content"]:
            return [each for each in items[:number] if role_of(each) == "system"] + items[number:]
    return []


def _sessions() -> Callable[[Fields], LogLine | None]:
    number, run_id, follows_a_header = 0, None, False

    def sort(line: Fields) -> LogLine | None:
        nonlocal number, run_id, follows_a_header
        if "type" not in line and not _claims(line):
            return None
        # A fork repeats its parent's header right after its own.
        header = _header_of(line)
        if header is not None and not follows_a_header:
            number, run_id = number + 1, f"codex/{header['id']}" if header.get("id") else None
        follows_a_header, item = header is not None, _item_of(line)
        wrapped = item and {"type": "response_item", "payload": item}
        if header and header.get("cwd"):  # where Claude Code's lines have it too
            wrapped = {"type": "session_meta", "payload": {}, "cwd": header["cwd"]}
        return LogLine(number, run_id, line if _typed_in(line) else wrapped)

    return sort


CODEX = Format("Codex session", _claims, _read, sessions=_sessions)
