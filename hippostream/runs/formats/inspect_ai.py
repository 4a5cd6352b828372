"""Inspect AI's messages, which keep a tool's error beside its result."""

from collections.abc import Iterator, Sequence

from hippostream.runs.formats.dialect import (
    Dialect,
    called,
    returned,
    said,
    text_in,
    thought,
    type_of,
)
from hippostream.runs.roles import role_of
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_object, first_of, listed


def _claims(message: Fields) -> bool:
    if isinstance(message.get("function"), str) or isinstance(message.get("error"), dict):
        return role_of(message) == "tool"
    return message.get("source") in ("generate", "input") and role_of(message) == "assistant"


def _translate(messages: Sequence[Fields]) -> Iterator[Fields]:
    for message in messages:
        content = message.get("content")
        if role_of(message) == "tool" and (error := as_object(message.get("error"))):
            text = text_in([first_of(error, "message", "type"), *listed(content)])
            yield returned(text, message.get("tool_call_id"), is_error=True)
        elif role_of(message) == "assistant" and isinstance(content, list):
            yield from (each for block in content for each in _block(block))
            yield {"role": "assistant", "tool_calls": message.get("tool_calls")}
        else:
            yield message


def _block(block: object) -> Iterator[Fields]:
    fields = as_object(block)
    if type_of(fields) == "reasoning":  # a redacted one holds ciphertext
        readable = ("summary",) if fields.get("redacted") else ("reasoning", "summary")
        yield thought(first_of(fields, *readable))
    elif type_of(fields) == "tool_use" and "result" in fields:  # the provider has run it
        call_id, error = fields.get("id"), fields.get("error")
        yield called(fields.get("name"), fields.get("arguments"), call_id)
        yield returned(error or fields["result"], call_id, bool(error) or None)
    elif type_of(fields) != "data":
        yield said("assistant", [block])


INSPECT_AI = Dialect("Inspect AI sample", _claims, _translate)
