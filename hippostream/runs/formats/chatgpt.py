"""The messages of a conversation in ChatGPT's export."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, groupby

from hippostream.runs.formats.dialect import Dialect, called, returned, said, thought
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_object, as_text, first_of, listed, objects

_NOT_SAID = ("user_editable_context", "model_editable_context", "reasoning_recap")
# The app draws a citation from the marks between these characters of private use.
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue203\ue204\ue206]")


def _claims(message: Fields) -> bool:
    return isinstance(author := message.get("author"), dict) and "role" in author


def _role(message: Fields) -> object:
    return message["author"]["role"] if _claims(message) else None


def _translate(messages: Sequence[Fields]) -> Iterator[Fields]:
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
                yield called(tool := message["recipient"], _text(message), message.get("id"))
            elif thoughts := objects(_content(message).get("thoughts")):
                yield from (thought(first_of(each, "content", "summary")) for each in thoughts)
            else:
                yield said("user" if role == "user" else "assistant", _text(message))
                tool = None if role == "user" else tool


def _is_meant(message: Fields) -> bool:
    if _role(message) in (None, "tool") or message.get("recipient") not in (None, "all"):
        return True
    is_hidden = as_object(message.get("metadata")).get("is_visually_hidden_from_conversation")
    is_context = _content(message).get("content_type") in _NOT_SAID
    return _role(message) != "system" and not is_hidden and not is_context


def _result(messages: list[Fields], tool: object) -> Iterator[Fields]:
    """One call may get several messages. Some tools are run with no call, as for an upload."""
    text = "\n".join(filter(None, map(_text, messages)))
    if not tool and text:
        yield called(messages[0]["author"].get("name"), None)
    if tool or text:
        yield returned(text, is_error=any(map(_has_failed, messages)) or None)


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


CHATGPT = Dialect("ChatGPT conversation", _claims, _translate)
