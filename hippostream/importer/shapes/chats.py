"""A row that holds messages, in any format that the memory reads."""

from collections.abc import Collection

from hippostream.importer.shape import RowShape, listed, text_of
from hippostream.runs.formats import has_role, read_parts
from hippostream.runs.formats.exchanges import given_in, replies_in
from hippostream.runs.parts import Heard, Instructions, Part
from hippostream.runs.values import (
    Fields,
    as_object,
    first_of,
    has,
    shallow,
    structured,
    take,
    text_in,
)

_MESSAGES = listed(
    "messages conversations traj conversation chat dialog dialogue"
    " transcript contents trajectory history turns all_messages"
)
_EVENTS, _OF_A_SESSION = ("events",), ("app_name",)  # in Google's ADK
_AS_REPLY = {"role": "assistant"}
_MESSAGES_OR_A_TEXT = ("prompt", "input", "inputs")
_PROBLEM = ("problem", "question", "task", "instruction", "query")
_REPLY = ("response", "completion", "output", "outputs")
_OUTSIDE = ("system", "system_prompt", "instructions", "system_instruction")
_OF_A_RESPONSE = ("choices", "candidates")


def _read_chat(row: Fields) -> Fields | None:
    if has(row, ("problem",), ("solution", "steps")):
        return None
    if isinstance(request := structured(row.get("request")), dict):
        row |= _body(request)
        del row["request"]
    name = next(
        (n for n in _MESSAGES + _EVENTS + _MESSAGES_OR_A_TEXT if are_messages(row.get(n))), None
    )
    if name:
        messages = structured(row.pop(name))
    elif not (messages := _take_request(row, is_logged=isinstance(request, dict))):
        return None
    prompts = [structured(row.pop(outside)) for outside in _OUTSIDE if outside in row]
    instructions = "\n\n".join(text_in(as_object(p).get("parts", p)) for p in prompts)
    problem, reply = text_of(take(row, _PROBLEM)), _reply(row)
    if not name and _begins_with_the_user(reply):
        messages = []  # a graph returns its whole state
    if problem and reply and name == "history":  # what came before this question
        reply = [{"role": "user", "content": problem}, *reply]
    given = {
        "answer": take(row, ("answer",)),
        "tools": shallow(structured(take(row, ("tools", "functions")))),
    }
    return {"messages": messages + reply, "problem": problem, "instructions": instructions} | given


def _begins_with_the_user(messages: list[object]) -> bool:
    spoken = (part for part in read_parts(messages) if not isinstance(part, Instructions))
    return isinstance(next(spoken, None), Heard)


def _take_request(row: Fields, *, is_logged: bool) -> list[Fields]:
    """Takes a request that is no list of messages.

    A bare text with a bare answer is left, since that is a solved problem.
    """
    name = next((name for name in (*_MESSAGES_OR_A_TEXT, "contents") if name in row), None)
    reply = first_of(row, *_REPLY)
    is_a_response = has(row, _OF_A_RESPONSE[1:]) or are_messages(reply) or _is_a_response(reply)
    holds_messages = "messages" in as_object(structured(row.get(name or "")))
    if not name or not (is_logged or is_a_response or holds_messages):
        return []
    return given_in(row.pop(name))


def _is_a_response(value: object) -> bool:
    fields = as_object(structured(value))
    return has(fields, _OF_A_RESPONSE) or are_messages(fields.get("output"))


def are_messages(value: object) -> bool:
    listed = structured(value)
    return (
        isinstance(listed, list)
        and bool(listed)
        and (has_role(listed[0]) or isinstance(listed[0], Part))
    )


def _reply(row: Fields) -> list[object]:
    """A log of calls to an LLM has the last reply beside the request's messages."""
    beside = {name: structured(row.pop(name)) for name in _OF_A_RESPONSE if name in row}
    reply = beside or take(row, _REPLY)
    if isinstance(reply, dict) or _is_a_response(reply):
        fields = _body(structured(reply))
        if has(fields, ("generations", "messages")):
            return list(replies_in(fields))
        if isinstance(choices := fields.get("choices"), list):
            return [first_of(each, "message") for each in choices[:1] if isinstance(each, dict)]
        reply = fields["output"] if are_messages(fields.get("output")) else [_AS_REPLY | fields]
    if are_messages(reply):
        return list(structured(reply))
    return [] if reply is None else [_AS_REPLY | {"content": reply}]


def _body(fields: Fields) -> Fields:
    body = fields.get("body")
    return body if isinstance(body, dict) else fields


def _matches(names: Collection[str]) -> bool:
    is_an_exchange = has(names, _MESSAGES_OR_A_TEXT, _REPLY + _OF_A_RESPONSE)
    return (
        is_an_exchange or has(names, (*_MESSAGES, "request")) or has(names, _OF_A_SESSION, _EVENTS)
    )


CHAT = RowShape("chat or run", _matches, _read_chat)
