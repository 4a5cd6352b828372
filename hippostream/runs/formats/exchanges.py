"""The messages in a request to an LLM and in its response, as providers and tracers log them."""

from typing import Any

from hippostream.runs.formats import is_message
from hippostream.runs.roles import role_of
from hippostream.runs.values import Fields, as_object, first_of, listed, objects, parsed, type_of

_GIVEN = """
    body messages contents input new_message prompts prompt question query task kwargs args
    """.split()
_ALTERNATIVES = ("choices", "generations")
_REPLIED = "body messages message output outputs response answer result text completion".split()
_BLOCKS = ("text", "thinking", "redacted_thinking", "tool_use")
_DEEPEST = 8


def given_in(request: object, depth: int = _DEEPEST) -> list[Fields]:
    request = decoded(request)
    if not depth or not request:
        return []
    if isinstance(request, str):
        return [_message("user", request)]
    if isinstance(request, list):
        return _messages(request) or given_in(request[0], depth - 1)  # LangChain logs a batch
    fields = as_object(request)
    if is_message(fields):
        return [fields]
    found = (given_in(fields.get(name), depth - 1) for name in _GIVEN)
    return next(filter(None, found), [])


def replies_in(response: object, depth: int = _DEEPEST) -> list[Fields]:
    """Returns the reply in a response's first choice, or none if its form is unknown."""
    value = decoded(response)
    if not depth or not value:
        return []
    if isinstance(value, str):
        return [_message("assistant", value)]
    if isinstance(value, list):
        return _of_one_reply(value) or _messages(value) or replies_in(value[0], depth - 1)
    fields = as_object(value)
    if is_message(fields):
        return [fields]
    if choices := listed(first_of(fields, *_ALTERNATIVES)):
        return replies_in(choices[0], depth - 1)
    if first_of(fields, "content", "tool_calls"):
        return [fields | {"role": "assistant"}]
    found = (replies_in(fields.get(name), depth - 1) for name in _REPLIED)
    return next(filter(None, found), [])


def decoded(value: object) -> Any:
    """Langfuse's export writes a value as JSON, and may then write that text as JSON again."""
    if isinstance(value, str) and value[:1] == value[-1:] == '"':
        inner = parsed(f"[{value}]")
        value = inner[0] if isinstance(inner, list) and len(inner) == 1 else value
    return parsed(value)


def _message(role: str, content: object) -> Fields:
    return {"role": role, "content": content}


def _of_one_reply(values: list[Any]) -> list[Fields]:
    """Some tracers log a reply's blocks, or its calls, without the message that held them."""
    blocks = [each for each in objects(values) if type_of(each) in _BLOCKS and "role" not in each]
    calls = [each for each in objects(values) if "function" in each and "role" not in each]
    is_whole = len(blocks) + len(calls) == len(values)
    return [_message("assistant", blocks) | {"tool_calls": calls}] if is_whole else []


def _messages(values: list[Any]) -> list[Fields]:
    found = objects([_message(*each) if _is_a_pair(each) else each for each in values])
    return found if any(map(is_message, found)) else []


def _is_a_pair(value: object) -> bool:
    """LangChain takes a role and a text for a message."""
    return isinstance(value, list) and len(value) == 2 and bool(role_of(_message(*value)))
