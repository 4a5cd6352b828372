"""Says of each line in a file which run it is a part of, if it is only a part."""

from pathlib import Path
from typing import NamedTuple

from hippostream.importer.rows import Recognises, Row
from hippostream.runs.formats import claude_code, codex, dialect_of
from hippostream.runs.formats.claude_code import CLAUDE_CODE
from hippostream.runs.formats.codex import CODEX
from hippostream.runs.formats.dialect import Dialect, is_of_a_tool, type_of
from hippostream.runs.formats.gemini import GEMINI
from hippostream.runs.formats.openhands import OPENHANDS
from hippostream.runs.formats.responses import RESPONSES
from hippostream.runs.messages import is_message
from hippostream.runs.traces.fields import Fields, plainly_named
from hippostream.runs.values import as_text, first_of

SAID = ("content", "value", "parts", "tool_calls", "message", "text")
SPEAKERS = ("role", "from", "speaker")

_LOGS = (CLAUDE_CODE, CODEX, OPENHANDS)
_CONVERSATION = "conversation conv session thread chat dialogue dialog run".split()
_OF_AN_EXCHANGE = ("messages", "request", "contents", "input", "prompt", "question", "problem")
_OF_A_TOOL = ("call_id", "tool_call_id", "tool_use_id", "arguments", "function_call", "input")


class Part(NamedTuple):
    whole: object
    """The same for all the parts of one run."""
    fields: Fields | None
    """None for a line that only keeps the books."""
    log: str | None = None
    """The agent's, if the line is not simply a message."""
    run_id: object = None
    spans_files: bool = False


class Sessions:
    """For one file, whose lines must be shown in order."""

    def __init__(self, path: Path, recognises: Recognises) -> None:
        self._path = path
        self._recognises = recognises
        self._log: Dialect | None = None
        self._header: tuple[int, object] = 0, None
        self._chains: dict[tuple[str, bool], tuple[str, str]] = {}

    def part_of(self, row: Row, line: Fields) -> Part | None:
        dialect = dialect_of(line)
        self._log = dialect if dialect in _LOGS else self._log
        is_typed = dialect in _LOGS or "type" in line
        if self._log is CLAUDE_CODE and is_typed:
            return self._of_claude_code(line)
        if self._log is CODEX and is_typed:
            return self._of_codex(row, line)
        if self._log is OPENHANDS and (dialect is OPENHANDS or "source" in line):
            # Its store has a file for each event.
            is_alone = row.array is None and self._path.parent.name == "events"
            whole = ascii(self._path.parent) if is_alone else row.array
            return Part(whole, line, OPENHANDS.name, spans_files=is_alone)
        if dialect in (RESPONSES, GEMINI) and self._is_a_source(plainly_named(line)):
            return None
        return _of_a_chat(row, line, dialect)

    def _is_a_source(self, fields: Fields) -> bool:
        """A problem's `type` may well be "reasoning", and a document may list `parts`."""
        if fields.keys().isdisjoint(("type", "parts")) or fields.keys() & {"call_id", *SPEAKERS}:
            return False
        of_an_item = {"text"} if type_of(fields) == "reasoning" else {"input", "query"}
        if type_of(fields) in ("tool_call", "function_call"):
            of_an_item.add("text")
        return self._recognises(fields.keys() - of_an_item - {"content"})

    def _of_claude_code(self, line: Fields) -> Part:
        """A subagent's lines are a run of their own, and several may be at work at once."""
        is_side = claude_code.is_side_chain(line)
        session = as_text(first_of(line, "sessionId", "session_id"))
        parent = as_text(first_of(line, "parentUuid", "logicalParentUuid"))
        agent = as_text(first_of(line, "agentId", "parent_tool_use_id"))
        is_a_root = line.get("parentUuid", "") is None
        branch = (agent or as_text(line.get("uuid") if is_a_root else "side")) if is_side else ""
        chain = self._chains.get((parent, is_side)) or (session, branch)
        if uuid := as_text(line.get("uuid")):
            self._chains[uuid, is_side] = chain
        is_said = claude_code.is_spoken(line) or claude_code.interjection(line)
        is_kept = is_said or claude_code.bookkeeping(line)
        kept = {name: value for name, value in line.items() if name != "toolUseResult"}
        # A resumed session begins with lines of the old one, and goes on under its own id.
        run_id = "/".join(filter(None, ("claude-code", session, chain[1]))) if session else None
        return Part(chain, kept if is_kept else None, CLAUDE_CODE.name, run_id)

    def _of_codex(self, row: Row, line: Fields) -> Part:
        """A fork repeats its parent's header right after its own."""
        header, (begun, _) = codex.header_of(line), self._header
        if header is not None and (not begun or row.line > begun + 1):
            self._header = row.line, header.get("id") and f"codex/{header['id']}"
        item = codex.item_of(line)
        wrapped = item and {"type": "response_item", "payload": item}
        return Part(
            self._header, line if codex.typed_in(line) else wrapped, CODEX.name, self._header[1]
        )


def _of_a_chat(row: Row, line: Fields, dialect: Dialect | None) -> Part | None:
    fields = plainly_named(line)
    is_an_exchange = not fields.keys().isdisjoint(_OF_AN_EXCHANGE) and "type" not in fields
    if not _is_plain_message(fields) and (not dialect or is_an_exchange):
        return None
    # pydantic-ai gives each turn of one conversation a run id.
    names = _CONVERSATION[:-1] if "kind" in fields else _CONVERSATION
    ids = [fields.get(f"{name}_id") for name in names]
    return Part([row.array, fields.get("tenant"), *ids], line if dialect else fields)


def _is_plain_message(fields: Fields) -> bool:
    is_document = "text" in fields and fields.keys().isdisjoint(SPEAKERS)  # of a role's `type`
    is_said = not fields.keys().isdisjoint(SAID) and not is_document
    is_a_tools = not fields.keys().isdisjoint(_OF_A_TOOL) and is_of_a_tool(type_of(fields))
    return is_message(fields) and (is_said or is_a_tools)
