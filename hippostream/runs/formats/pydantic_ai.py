"""pydantic-ai's requests and responses, as `all_messages_json` writes them."""

from collections.abc import Iterator, Sequence

from hippostream.runs.formats.dialect import Dialect, called, returned, said, unknown
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import listed, objects


def _claims(message: Fields) -> bool:
    return "parts" in message and message.get("kind") in ("request", "response")


def _translate(messages: Sequence[Fields]) -> Iterator[Fields]:
    for message in messages:
        if not _claims(message):
            yield message
            continue
        role = "user" if message["kind"] == "request" else "assistant"
        for part in objects(message["parts"]):
            yield from _part(part, role)


def _part(part: Fields, role: str) -> Iterator[Fields]:
    """Its other kinds are system prompts, files and the framework's own notes."""
    kind, content = str(part.get("part_kind")).removeprefix("builtin-"), part.get("content")
    outcome = "retried" if kind == "retry-prompt" else part.get("outcome") or "success"
    if kind == "tool-call":
        yield called(part.get("tool_name"), part.get("args"), part.get("tool_call_id"))
    elif kind in ("tool-return", "retry-prompt") and part.get("tool_name"):
        if outcome not in ("skipped", "interrupted"):  # these calls have no result
            yield returned(content, part.get("tool_call_id"), outcome != "success" or None)
    elif kind in ("user-prompt", "text", "thinking"):
        yield said(role, list(filter(None, map(_block, listed(content)))))
    elif not kind.endswith("-delta"):
        yield from unknown(kind)


def _block(content: object) -> object:
    if not isinstance(content, dict):
        return content
    kind = content.get("kind")
    return kind != "cache-point" and {"type": kind, "text": content.get("content")}


PYDANTIC_AI = Dialect("pydantic-ai run", _claims, _translate)
