"""The lines of a Claude Code session."""

import re
from collections.abc import Iterator, Sequence

from hippostream.runs.formats.dialect import (
    Dialect,
    said,
    text_in,
    type_of,
    unknown,
    unplaced,
)
from hippostream.runs.roles import role_of
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_object, first_of, listed

_OF_A_SESSION = ("sessionId", "leafUuid", "isSnapshotUpdate", "parent_tool_use_id")
_BOOKKEEPING = ("summary", "progress", "attachment", "mode", "tag")
_OF_ANOTHERS_ROW = ("text", "messages", "question", "problem", "prompt", "role", "input")
_NOT_SAID = ("isMeta", "isCompactSummary", "isApiErrorMessage", "isSynthetic")
_NOTICE = re.compile(
    r"^<(system-reminder|local-command-\w+|bash-(?:input|stdout|stderr)|ide_\w+|task-notification"
    r"|user-prompt-submit-hook|user-memory-input)>.*?(?:</\1>|\Z)(?:<bash-stderr>.*)?"
    r"|\A\[Request interrupted by user[^\]]*\]|\ACaveat: The messages below were generated.*",
    re.DOTALL | re.MULTILINE,
)
_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)(?:</command-\w+>|\Z)", re.DOTALL)


def is_spoken(line: Fields) -> bool:
    return type_of(line) in ("user", "assistant") and isinstance(line.get("message"), dict)


def is_side_chain(line: Fields) -> bool:
    """It belongs to a subagent."""
    return bool(line.get("isSidechain") or line.get("parent_tool_use_id"))


def interjection(line: Fields) -> object:
    """What the user typed while the agent was at work."""
    attachment = as_object(line.get("attachment"))
    return attachment.get("prompt") if type_of(attachment) == "queued_command" else None


def _claims(line: Fields) -> bool:
    if "type" not in line or line.keys().isdisjoint(_OF_A_SESSION):
        return False
    kind = type_of(line)
    is_bookkeeping = kind in _BOOKKEEPING or "-" in kind or (kind == "system" and "subtype" in line)
    return is_spoken(line) or (is_bookkeeping and line.keys().isdisjoint(_OF_ANOTHERS_ROW))


def _translate(lines: Sequence[Fields]) -> Iterator[Fields]:
    has_main_chain = any(is_spoken(line) and not is_side_chain(line) for line in lines)
    seen: set[str] = set()
    command, has_request = "", False
    for line in lines:
        if (uuid := str(line.get("uuid") or "")) in seen:
            continue
        seen.update([uuid] if uuid else [])
        message = as_object(line.get("message"))
        content = first_of(message, "content", "parts") or interjection(line)
        if not is_spoken(line) and not content:
            yield from [line] if role_of(line) else bookkeeping(line)
        elif has_main_chain and is_side_chain(line):
            yield unplaced("a subagent's message")
        elif line.get("isCompactSummary") and not has_request:  # all that is left of the request
            command = text_in(content)
        elif any(map(line.get, _NOT_SAID)) or message.get("model") == "<synthetic>":
            continue
        elif type_of(line) == "assistant":
            # A slash command is a request only if the model answers it, as it does not `/clear`.
            yield from [said("user", command)] if command else []
            yield said("assistant", content)
            command, has_request = "", True
        elif (text := text_in(content).lstrip()).startswith("<command-"):
            command = " ".join(_COMMAND.findall(text)).strip()
        elif blocks := list(filter(None, map(_without_notices, listed(content)))):
            yield said("user", blocks)
            command, has_request = "", True
        elif text.startswith("<local-command-std"):
            command = ""


def bookkeeping(line: Fields) -> list[Fields]:
    """What is left of such a line."""
    if "role" in as_object(line.get("message")):
        return [unplaced(type_of(line))]
    return [] if type_of(line) in ("result", "tool_progress") else unknown(type_of(line))


def _without_notices(block: object) -> object:
    if isinstance(block, str) or type_of(as_object(block)) == "text":
        return _NOTICE.sub("", text_in([block])).strip()
    if isinstance(block, dict) and isinstance(result := block.get("content"), str):
        # A reminder follows a result. One further up is a part of the file that was read.
        kept, is_found, _ = result.rpartition("<system-reminder>")
        is_appended = is_found and kept.strip() and result.rstrip().endswith("</system-reminder>")
        return block | {"content": kept} if is_appended else block
    return block


CLAUDE_CODE = Dialect("Claude Code session", _claims, _translate)
