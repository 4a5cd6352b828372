"""LangChain's messages, as `dumpd`, `messages_to_dict` and `model_dump` write them."""

from collections.abc import Sequence

from hippostream.runs.formats.chat import is_an_example, said
from hippostream.runs.formats.format import Format, Read
from hippostream.runs.roles import role_of
from hippostream.runs.values import Fields, as_object, first_of, listed, type_of

_TYPES = "human ai system tool function chat remove".split()


def _type(message: Fields) -> str:
    """A serialised message, and a streamed one, is named by its class."""
    name = str((listed(message.get("id")) or [""])[-1]) if "lc" in message else type_of(message)
    return name.removesuffix("Chunk").removesuffix("Message").lower()


def _claims(message: Fields) -> bool:
    if "additional_kwargs" in message:
        return True
    is_wrapped = isinstance(first_of(message, "kwargs", "data"), dict)
    return (is_wrapped or type_of(message).endswith("MessageChunk")) and _type(message) in _TYPES


def _read(messages: Sequence[Fields]) -> Read:
    for message in messages:
        fields = as_object(first_of(message, "kwargs", "data")) or message
        role = role_of({"role": fields.get("role") or _type(message)})
        if not role or not _claims(message):
            yield from [] if _type(message) == "remove" else [message]
        elif not is_an_example(fields):
            # Older versions keep the calls only among the provider's own fields.
            providers = as_object(fields.get("additional_kwargs"))
            calls = listed(fields.get("tool_calls")) + listed(fields.get("invalid_tool_calls"))
            own = {name: fields.get(name) for name in ("status", "is_error")} | {
                "reasoning": providers.get("reasoning_content"),
                "tool_calls": calls or first_of(providers, "tool_calls", "function_call"),
                "tool_call_id": first_of(providers | fields, "tool_call_id"),
            }
            yield from said(role, fields.get("content"), own)


LANGCHAIN = Format("LangChain chat", _claims, _read)
