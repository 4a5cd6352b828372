"""AutoGen's messages and events, and the chats of its version 0.2, which lives on as AG2."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from hippostream.runs.formats.dialect import (
    Dialect,
    called,
    returned,
    said,
    text_in,
    thought,
    type_of,
    unknown,
)
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_object, as_text, listed, objects

_OF_A_MODELS_CONTEXT = ("SystemMessage", "FunctionExecutionResultMessage")
_CODE_OUTPUT = re.compile(r"exitcode: (-?\d+) \(execution \w+\)\s*Code output:")
_CODE = re.compile(r"^```\w*[ \t]*\n(.*?)(?:^```|\Z)", re.DOTALL | re.MULTILINE)
_EXECUTOR = "execute_code"


def _is_typed(message: Fields) -> bool:
    """A structured message's type ends with its content's, in brackets."""
    kind = type_of(message).partition("[")[0]
    return kind in _OF_A_MODELS_CONTEXT or (
        "source" in message and "role" not in message and kind.endswith(("Message", "Event"))
    )


def _code_output(message: Fields) -> re.Match[str] | None:
    content = message.get("content")
    is_said = isinstance(content, str) and message.get("role") in ("user", "assistant")
    return _CODE_OUTPUT.match(str(content)) if is_said else None


def _claims(message: Fields) -> bool:
    return _is_typed(message) or "tool_responses" in message or bool(_code_output(message))


def _translate(messages: Sequence[Fields]) -> Iterator[Fields]:
    typed = [m for m in messages if _is_typed(m) and type_of(m) != "SystemMessage"]
    asked = [m for m in typed if type_of(m) == "UserInputRequestedEvent"]
    opening = [m for m in typed[:1] if type_of(m) in ("TextMessage", "MultiModalMessage")]
    users = {"user", *(str(message.get("source")) for message in opening + asked)}
    has_events = any(type_of(message) == "ToolCallRequestEvent" for message in typed)
    for message, following in pairwise([*messages, {}]):
        if not _is_typed(message):
            yield from _of_a_chat(message, following)
        elif type_of(message) != "ToolCallSummaryMessage" or not has_events:
            yield from _of_its_type(message, str(message.get("source")) in users)


def _of_its_type(message: Fields, is_the_users: bool) -> Iterator[Fields]:
    content = message.get("content")
    yield from [thought(message["thought"])] if message.get("thought") else []
    match type_of(message):
        case "ToolCallRequestEvent" | "AssistantMessage" if isinstance(content, list):
            yield {"role": "assistant", "tool_calls": content}
        case "ToolCallExecutionEvent" | "FunctionExecutionResultMessage":
            yield from _results(content)
        case "ToolCallSummaryMessage" if "tool_calls" in message:
            yield {"role": "assistant", "tool_calls": message["tool_calls"]}
            yield from _results(message.get("results"))
        case "CodeGenerationEvent":
            yield from _executed(text_in(content)) if message.get("code_blocks") else []
        case "CodeExecutionEvent":
            result = as_object(message.get("result"))
            yield returned(result.get("output"), is_error=bool(result.get("exit_code")))
        case "ThoughtEvent":
            yield thought(content)
        case "SystemMessage" | "StopMessage":
            return
        case kind if kind.endswith("Event"):
            yield from unknown(kind)
        case kind:
            parts = ["[image]" if isinstance(each, dict) else each for each in listed(content)]
            role = "user" if is_the_users or kind == "UserMessage" else "assistant"
            yield said(role, parts if isinstance(content, list) else as_text(content))


def _results(results: object) -> Iterator[Fields]:
    """`is_error` says only that the tool raised, so False leaves it to the result's text."""
    for each in objects(results):
        yield returned(each.get("content"), each.get("call_id"), bool(each.get("is_error")) or None)


def _of_a_chat(message: Fields, following: Fields) -> Iterator[Fields]:
    text = text_in(message.get("content"))
    if responses := objects(message.get("tool_responses")):
        yield from (returned(each.get("content"), each.get("tool_call_id")) for each in responses)
    elif output := _code_output(message):
        yield returned(text[output.end() :], is_error=output[1] != "0")
    elif _code_output(following) and _CODE.search(text):
        yield from _executed(text)
    else:
        yield message


def _executed(text: str) -> Iterator[Fields]:
    yield thought(_CODE.sub("", text).strip())
    yield called(_EXECUTOR, {"code": "\n".join(_CODE.findall(text)).strip()})


AUTOGEN = Dialect("AutoGen run", _claims, _translate)
