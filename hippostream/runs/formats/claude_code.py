"""The lines of a Claude Code session."""

from collections.abc import Callable, Sequence

from hippostream.runs.formats.chat import said
from hippostream.runs.formats.format import Format, LogLine, Read
from hippostream.runs.harness import WARM_UP, slash_command_in, typed_and_added
from hippostream.runs.parts import Heard, Part, Unplaced, unknown
from hippostream.runs.roles import role_of
from hippostream.runs.values import Fields, as_object, as_text, first_of, text_in, type_of

_OF_A_SESSION = ("sessionId", "leafUuid", "isSnapshotUpdate", "parent_tool_use_id")
_BOOKKEEPING = ("summary", "progress", "attachment", "mode", "tag")
_OF_ANOTHERS_ROW = ("text", "messages", "question", "problem", "prompt", "role", "input")
_NOT_SAID = ("isMeta", "isCompactSummary", "isApiErrorMessage", "isSynthetic")


def _is_spoken(line: Fields) -> bool:
    return type_of(line) in ("user", "assistant") and isinstance(line.get("message"), dict)


def _is_side_chain(line: Fields) -> bool:
    """Whether the line belongs to a subagent."""
    return bool(line.get("isSidechain") or line.get("parent_tool_use_id"))


def _interjection(line: Fields) -> object:
    """Returns what the user typed while the agent was at work."""
    attachment = as_object(line.get("attachment"))
    return attachment.get("prompt") if type_of(attachment) == "queued_command" else None


def _claims(line: Fields) -> bool:
    if "type" not in line or line.keys().isdisjoint(_OF_A_SESSION):
        return False
    kind = type_of(line)
    is_bookkeeping = kind in _BOOKKEEPING or "-" in kind or (kind == "system" and "subtype" in line)
    return _is_spoken(line) or (is_bookkeeping and line.keys().isdisjoint(_OF_ANOTHERS_ROW))


def _read(lines: Sequence[Fields]) -> Read:
    has_main_chain = any(_is_spoken(line) and not _is_side_chain(line) for line in lines)
    seen: set[str] = set()
    command, has_request = "", False
    for line in lines:
        if (uuid := str(line.get("uuid") or "")) in seen:
            continue
        seen.update([uuid] if uuid else [])
        message = as_object(line.get("message"))
        content = first_of(message, "content", "parts") or _interjection(line)
        if not _is_spoken(line) and not content:
            yield from [line] if role_of(line) else _bookkeeping(line)
        elif has_main_chain and _is_side_chain(line):
            yield Unplaced("a subagent's message")
        elif line.get("isCompactSummary") and not has_request:  # all that is left of the request
            command = text_in(content)
        elif any(map(line.get, _NOT_SAID)) or message.get("model") == "<synthetic>":
            continue
        elif type_of(line) == "assistant":
            # A slash command is a request only if the model answers it, as it does not `/clear`.
            yield from [Heard(command)] if command else []
            yield from said("assistant", content)
            command, has_request = "", True
        elif (typed := slash_command_in(text := text_in(content).lstrip())) is not None:
            command = typed
        elif text == WARM_UP and not has_request:
            return
        elif blocks := typed_and_added(content)[0]:
            yield from said("user", blocks)
            command, has_request = "", True
        elif text.startswith("<local-command-std"):
            command = ""


def _bookkeeping(line: Fields) -> list[Part]:
    """Names a line that is not spoken, if it may still hold a call or a result."""
    if "role" in as_object(line.get("message")):
        return [Unplaced(type_of(line))]
    return [] if type_of(line) in ("result", "tool_progress") else unknown(type_of(line))


def _sessions() -> Callable[[Fields], LogLine | None]:
    """A subagent's lines are a run of their own, and several may be at work at once."""
    chains: dict[tuple[str, bool], tuple[str, str]] = {}

    def sort(line: Fields) -> LogLine | None:
        if "type" not in line:
            return None
        is_side, uuid = _is_side_chain(line), as_text(line.get("uuid"))
        session = as_text(first_of(line, "sessionId", "session_id"))
        parent = as_text(first_of(line, "parentUuid", "logicalParentUuid"))
        agent = as_text(first_of(line, "agentId", "parent_tool_use_id"))
        agent = agent or (uuid if line.get("parentUuid", "") is None else "side")
        chain = chains.get((parent, is_side)) or (session, agent if is_side else "")
        if uuid:
            chains[uuid, is_side] = chain
        is_kept = _is_spoken(line) or _interjection(line) or _bookkeeping(line)
        kept = {name: value for name, value in line.items() if name != "toolUseResult"}
        # A resumed session begins with lines of the old one, and goes on under its own id.
        run_id = "/".join(filter(None, ("claude-code", session, chain[1]))) if session else None
        return LogLine(chain, run_id, kept if is_kept else None)

    return sort


CLAUDE_CODE = Format("Claude Code session", _claims, _read, sessions=_sessions)
