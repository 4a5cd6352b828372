"""pydantic-ai's requests and responses, as `all_messages_json` writes them."""

from collections.abc import Sequence

from hippostream.runs.formats.chat import said
from hippostream.runs.formats.format import Format, Read
from hippostream.runs.parts import call_of, result_of, unknown
from hippostream.runs.roles import Role
from hippostream.runs.values import Fields, listed, objects

_SPEAKERS: dict[str, Role] = {"system-prompt": "system", "user-prompt": "user"}
_SPEAKERS |= {"text": "assistant", "thinking": "assistant"}


def _claims(message: Fields) -> bool:
    return "parts" in message and message.get("kind") in ("request", "response")


def _read(messages: Sequence[Fields]) -> Read:
    for message in messages:
        parts = (each for part in objects(message.get("parts")) for each in _part(part))
        yield from parts if _claims(message) else [message]


def _part(part: Fields) -> Read:
    """Its other kinds are files and the framework's own notes."""
    kind, content = str(part.get("part_kind")).removeprefix("builtin-"), part.get("content")
    outcome = "retried" if kind == "retry-prompt" else part.get("outcome") or "success"
    if kind == "tool-call":
        yield call_of(part.get("tool_name"), part.get("args"), part.get("tool_call_id"))
    elif kind in ("tool-return", "retry-prompt") and part.get("tool_name"):
        if outcome not in ("skipped", "interrupted"):  # these calls have no result
            result = result_of(content, part.get("tool_call_id"), outcome != "success" or None)
            yield result._replace(outcome="refused") if outcome == "denied" else result
    elif kind in _SPEAKERS:
        yield from said(_SPEAKERS[kind], list(filter(None, map(_block, listed(content)))))
    elif not kind.endswith("-delta"):
        yield from unknown(kind)


def _block(content: object) -> object:
    if not isinstance(content, dict):
        return content
    kind = content.get("kind")
    return kind != "cache-point" and {"type": kind, "text": content.get("content")}


PYDANTIC_AI = Format("pydantic-ai run", _claims, _read)
