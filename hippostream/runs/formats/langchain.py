"""LangChain's messages, as `dumpd`, `messages_to_dict` and `model_dump` write them."""

from collections.abc import Iterator, Sequence

from hippostream.runs.formats.dialect import Dialect, type_of
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_object, first_of, listed

_TYPES = "human ai system tool function chat remove".split()


def _type(message: Fields) -> str:
    """A serialised one, and a streamed one, is named by its class."""
    name = str((listed(message.get("id")) or [""])[-1]) if "lc" in message else type_of(message)
    return name.removesuffix("Chunk").removesuffix("Message").lower()


def _claims(message: Fields) -> bool:
    if "additional_kwargs" in message:
        return True
    is_wrapped = isinstance(first_of(message, "kwargs", "data"), dict)
    return (is_wrapped or type_of(message).endswith("MessageChunk")) and _type(message) in _TYPES


def _translate(messages: Sequence[Fields]) -> Iterator[Fields]:
    for message in messages:
        if not _claims(message):
            yield message
        elif _type(message) != "remove":
            yield _plain(as_object(first_of(message, "kwargs", "data")) or message, _type(message))


def _plain(fields: Fields, kind: str) -> Fields:
    """Older versions keep the calls only among the provider's own fields."""
    providers = as_object(fields.get("additional_kwargs"))
    calls = listed(fields.get("tool_calls")) + listed(fields.get("invalid_tool_calls"))
    return {
        "role": fields.get("role") or kind,
        "content": fields.get("content"),
        "reasoning": providers.get("reasoning_content"),
        "tool_calls": calls or first_of(providers, "tool_calls", "function_call"),
        "tool_call_id": first_of(providers | fields, "tool_call_id"),
    } | {name: fields[name] for name in ("name", "status", "example", "is_error") if name in fields}


LANGCHAIN = Dialect("LangChain chat", _claims, _translate)
