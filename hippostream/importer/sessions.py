"""Says of each line in a file which run it is a part of, if it is only a part."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hippostream.importer.rows import FileRow, Recognises
from hippostream.runs.formats import format_of, is_message
from hippostream.runs.formats.format import Format, LogLine
from hippostream.runs.formats.gemini import GEMINI
from hippostream.runs.formats.responses import RESPONSES
from hippostream.runs.parts import is_of_a_tool
from hippostream.runs.values import Fields, plainly_named, type_of

SAID = ("content", "value", "parts", "tool_calls", "message", "text")
SPEAKERS = ("role", "from", "speaker")

_CONVERSATION = "conversation conv session thread chat dialogue dialog run".split()
_OF_AN_EXCHANGE = ("messages", "request", "contents", "input", "prompt", "question", "problem")
_OF_A_TOOL = ("call_id", "tool_call_id", "tool_use_id", "arguments", "function_call", "input")


class Member(NamedTuple):
    """A row that is one message or event of a run."""

    line: LogLine
    log: str | None = None
    """The name of the log's format, if the row is not simply a message."""
    spans_files: bool = False


class SessionSorter:
    """Sorts the lines of one file, which must be shown in order."""

    def __init__(self, path: Path, recognises: Recognises) -> None:
        self._path = path
        self._recognises = recognises
        self._log: Format | None = None
        self._sort: Callable[[Fields], LogLine | None] = lambda _: None

    def member(self, row: FileRow, fields: Fields) -> Member | None:
        found = format_of(fields)
        if found and found.sessions and found is not self._log:
            self._log, self._sort = found, found.sessions()
        if self._log and (line := self._sort(fields)):
            is_alone = row.array is None and self._path.parent.name == self._log.folder
            session = ascii(self._path.parent) if is_alone else line.session or row.array
            return Member(line._replace(session=session), self._log.name, is_alone)
        if found in (RESPONSES, GEMINI) and self._is_a_source(plainly_named(fields)):
            return None
        return _of_a_chat(row, fields, is_in_a_format=found is not None)

    def _is_a_source(self, fields: Fields) -> bool:
        """A problem's `type` may well be "reasoning", and a document may list `parts`."""
        if fields.keys().isdisjoint(("type", "parts")) or fields.keys() & {"call_id", *SPEAKERS}:
            return False
        of_an_item = {"text"} if type_of(fields) == "reasoning" else {"input", "query"}
        if type_of(fields) in ("tool_call", "function_call"):
            of_an_item.add("text")
        return self._recognises(fields.keys() - of_an_item - {"content"})


def _of_a_chat(row: FileRow, given: Fields, *, is_in_a_format: bool) -> Member | None:
    fields = plainly_named(given)
    is_an_exchange = not fields.keys().isdisjoint(_OF_AN_EXCHANGE) and "type" not in fields
    if not _is_plain_message(fields) and (not is_in_a_format or is_an_exchange):
        return None
    # pydantic-ai gives each turn of one conversation a run id.
    names = _CONVERSATION[:-1] if "kind" in fields else _CONVERSATION
    session = [row.array, fields.get("tenant"), *(fields.get(f"{name}_id") for name in names)]
    return Member(LogLine(session, None, given if is_in_a_format else fields))


def _is_plain_message(fields: Fields) -> bool:
    is_document = "text" in fields and fields.keys().isdisjoint(SPEAKERS)  # of a role's `type`
    is_said = not fields.keys().isdisjoint(SAID) and not is_document
    is_a_tools = not fields.keys().isdisjoint(_OF_A_TOOL) and is_of_a_tool(type_of(fields))
    return is_message(fields) and (is_said or is_a_tools)
