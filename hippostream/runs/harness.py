"""What a harness, such as Claude Code or Codex, adds to a conversation that nobody has typed."""

import re
from collections.abc import Collection
from typing import Any

from hippostream.runs.values import as_object, first_of, listed, parsed, text_in, type_of

WARM_UP = "Warmup"
"""With this request Claude Code fills its cache."""

_NOTICE = re.compile(
    r"^<(system-reminder|local-command-\w+|bash-(?:input|stdout|stderr)|ide_\w+|task-notification"
    r"|user-prompt-submit-hook|user-memory-input|environment_(?:context|details)|user_instructions"
    r"|turn_aborted|subagent_notification)>.*?(?:</\1>|\Z)(?:<bash-stderr>.*)?"
    r"|\A\[Request interrupted by user[^\]]*\]|\A\s*# AGENTS\.md instructions.*"
    r"|\A(?:Caveat: The messages below were generated|\[SYSTEM NOTIFICATION - NOT USER INPUT\]).*",
    re.DOTALL | re.MULTILINE,
)
_TAGGED = re.compile(
    r"\s*(?:</?image\b[^>]*>|<(skill|[a-z]++(?:[_ ][a-z]++){1,4})[^>]*+>.*</\1>)\s*\Z", re.DOTALL
)
_AFTER_THE_EDITORS_STATE = "## My request for Codex:"
_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)(?:</command-\w+>|\Z)", re.DOTALL)

_ASKS_FOR_A_SUMMARY = re.compile(
    r"\s*(?:CRITICAL: Respond with TEXT ONLY|Your task is to create a detailed summary of the conv"
    r"|\[SUGGESTION MODE|You are performing a CONTEXT CHECKPOINT COMPACTION)"
)
_CHAT = r"\b(?:conversation|chat|session|thread|user's (?:first )?(?:message|request|prompt))"
_ASKS_FOR_A_TITLE = re.compile(
    r"\btitle generator\b|\bisNewTopic\b"
    r"|\b(?:generat|writ|creat|repl|respond|giv|suggest|summari|provid|return|output|come up)"
    rf"(?=[^.\n]{{0,100}}\btitle\b)(?=[^.\n]{{0,140}}{_CHAT})",
    re.IGNORECASE,
)

_SESSION_AT_THE_END = re.compile(r"\A(user_\w+_account_[\w-]*?)_session_[\w-]+\Z")


def typed_and_added(
    content: object, *, tags_are_added: bool = False, typed: Collection[str] = ()
) -> tuple[list[Any], list[str]]:
    """Splits a user's message into the blocks that are theirs, and the texts of their harness.

    Codex adds new tags all the time, so with `tags_are_added` a block that is one tag is not the
    user's, unless it is known to have been `typed`.
    """
    blocks, added = [], []
    for block in listed(content):
        if not isinstance(block, str) and type_of(as_object(block)) not in ("text", "input_text"):
            blocks.append(_without_a_reminder(block))
            continue
        text = text_in([block])
        was_typed = text in typed
        if tags_are_added and not was_typed and _TAGGED.match(text):
            added.append(text)
            continue
        notices = [] if was_typed else [found[0] for found in _NOTICE.finditer(text)]
        left = _NOTICE.sub("", text).strip() if notices else text
        left = left.split(_AFTER_THE_EDITORS_STATE, 1)[-1]
        added += notices
        if left.strip():
            blocks.append(block if left == text else {"type": "text", "text": left})
    return blocks, added


def _without_a_reminder(block: object) -> object:
    if isinstance(block, dict) and isinstance(result := block.get("content"), str):
        # A reminder follows a result. One further up is a part of the file that was read.
        kept, is_found, _ = result.rpartition("<system-reminder>")
        is_appended = is_found and kept.strip() and result.rstrip().endswith("</system-reminder>")
        return block | {"content": kept} if is_appended else block
    return block


def slash_command_in(text: str) -> str | None:
    """Returns the command as it was typed, if the text is Claude Code's markup of one."""
    is_markup = text.lstrip().startswith("<command-")
    return " ".join(_COMMAND.findall(text)).strip() if is_markup else None


def with_slash_commands(blocks: list[Any], added: Collection[str]) -> list[Any]:
    """Writes a command as it was typed. It is left out if the harness has answered it itself."""
    is_local = any(text.startswith("<local-command-std") for text in added)
    written = []
    for block in blocks:
        if (command := slash_command_in(text_in([block]))) is None:
            written.append(block)
        elif command and not is_local:
            written.append({"type": "text", "text": command})
    return written


def asks_for_a_summary(text: str) -> bool:
    """Whether a harness asks, in the user's name, for a compaction or for a prompt to suggest."""
    return _ASKS_FOR_A_SUMMARY.match(text) is not None


def asks_for_a_title(text: str) -> bool:
    return _ASKS_FOR_A_TITLE.search(text) is not None


def person_of(user: str) -> str:
    """Claude Code's name for its user holds the session's too, which is taken out."""
    fields = as_object(parsed(user))
    person = "session_id" in fields and first_of(fields, "account_uuid", "device_id")
    return str(person) if person else _SESSION_AT_THE_END.sub(r"\1", user)
