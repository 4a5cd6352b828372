"""A conversation in ChatGPT's export: a tree, in which each edit or retry began a branch."""

import re
from collections.abc import Collection, Sequence
from itertools import dropwhile, groupby

from hippostream.runs.formats.chat import said
from hippostream.runs.formats.format import Format, Read
from hippostream.runs.parts import Words, call_of, result_of
from hippostream.runs.values import (
    Fields,
    as_object,
    as_text,
    first_of,
    has,
    listed,
    objects,
    structured,
    text_in,
)
from hippostream.schemas import Refusal

_NOT_SAID = ("user_editable_context", "model_editable_context", "reasoning_recap")
# The app draws a citation from the marks between these characters of private use.
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue203\ue204\ue206]")


def _claims(message: Fields) -> bool:
    return isinstance(author := message.get("author"), dict) and "role" in author


def _role(message: Fields) -> object:
    return message["author"]["role"] if _claims(message) else None


def _read(messages: Sequence[Fields]) -> Read:
    tool = None
    # A custom GPT loads its files before anything is said.
    meant = dropwhile(lambda message: _role(message) == "tool", filter(_is_meant, messages))
    for role, alike in groupby(meant, _role):
        if role == "tool":
            yield from _result(list(alike), tool)
            tool = None
            continue
        for message in alike:
            if role is None:
                yield message
            elif role == "assistant" and message.get("recipient") not in (None, "all"):
                yield call_of(tool := message["recipient"], _text(message), message.get("id"))
            elif thoughts := objects(_content(message).get("thoughts")):
                yield from (Words(text_in(first_of(t, "content", "summary"))) for t in thoughts)
            else:
                yield from said("user" if role == "user" else "assistant", _text(message))
                tool = None if role == "user" else tool


def _is_meant(message: Fields) -> bool:
    if _role(message) in (None, "tool") or message.get("recipient") not in (None, "all"):
        return True
    is_hidden = as_object(message.get("metadata")).get("is_visually_hidden_from_conversation")
    is_context = _content(message).get("content_type") in _NOT_SAID
    return _role(message) != "system" and not is_hidden and not is_context


def _result(messages: list[Fields], tool: object) -> Read:
    """One call may get several messages. Some tools are run with no call, as for an upload."""
    text = "\n".join(filter(None, map(_text, messages)))
    if not tool and text:
        yield call_of(messages[0]["author"].get("name"), None)
    if tool or text:
        yield result_of(text, is_error=any(map(_has_failed, messages)) or None)


def _has_failed(message: Fields) -> bool:
    execution = as_object(as_object(message.get("metadata")).get("aggregate_result"))
    is_error = _content(message).get("content_type") == "system_error"
    return is_error or str(execution.get("status")).startswith("failed")


def _content(message: Fields) -> Fields:
    return as_object(message.get("content"))


def _text(message: Fields) -> str:
    parts = listed(first_of(_content(message), "parts", "text", "result", "summary"))
    return _CITATION.sub("", "\n".join(filter(None, map(_part, parts))))


def _part(part: object) -> str:
    if not isinstance(part, dict):
        return as_text(part)
    is_image = part.get("content_type") == "image_asset_pointer"
    return "[image]" if is_image else as_text(part.get("text"))


def _holds_run(names: Collection[str]) -> bool:
    return has(names, ("mapping",), ("current_node", "conversation_id", "title"))


def _unpack(row: Fields) -> Fields | None:
    nodes = as_object(structured(row["mapping"]))
    if not any("message" in as_object(node) for node in nodes.values()):
        return None
    del row["mapping"]
    row["id"] = row.pop("conversation_id", row.get("id"))
    row["metadata"] = {n: row.pop(n) for n in ("title", "default_model_slug") if n in row}
    branch = _branch(nodes, str(row.pop("current_node", None)))
    return {"messages": objects([node.get("message") for node in branch])}


def _branch(nodes: Fields, shown: str) -> list[Fields]:
    """Returns the branch that was last shown, or else the one that was last written."""
    if shown not in nodes:
        parents = {str(as_object(node).get("parent")) for node in nodes.values()}
        shown = next((name for name in reversed(nodes) if name not in parents), next(iter(nodes)))
    branch: dict[str, Fields] = {}
    while shown in nodes:
        if shown in branch:
            raise Refusal("invalid_event", "the conversation's messages are each other's parents")
        branch[shown] = as_object(nodes[shown])
        shown = str(branch[shown].get("parent"))
    return list(reversed(branch.values()))


CHATGPT = Format("ChatGPT conversation", _claims, _read, holds_run=_holds_run, unpack=_unpack)
