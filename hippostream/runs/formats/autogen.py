"""AutoGen's messages, events and saved state, and the chats of its version 0.2, now AG2."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from hippostream.runs.formats.chat import calls_of, said
from hippostream.runs.formats.format import Format, Read
from hippostream.runs.parts import Instructions, Part, Words, call_of, result_of, unknown
from hippostream.runs.values import (
    Fields,
    as_object,
    as_text,
    has,
    listed,
    objects,
    structured,
    text_in,
    type_of,
)

_OF_A_MODELS_CONTEXT = ("SystemMessage", "FunctionExecutionResultMessage")
_STATES = ("agent_states", "message_thread", "llm_context", "inner_team_state", "agent_state")
_CODE_OUTPUT = re.compile(r"exitcode: (-?\d+) \(execution \w+\)\s*Code output:")
_CODE = re.compile(r"^```\w*[ \t]*\n(.*?)(?:^```|\Z)", re.DOTALL | re.MULTILINE)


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


def _read(messages: Sequence[Fields]) -> Read:
    typed = [m for m in messages if _is_typed(m) and type_of(m) != "SystemMessage"]
    asked = [m for m in typed if type_of(m) == "UserInputRequestedEvent"]
    opening = [m for m in typed[:1] if type_of(m) in ("TextMessage", "MultiModalMessage")]
    users = {"user", *(str(message.get("source")) for message in opening + asked)}
    has_events = any(type_of(message) == "ToolCallRequestEvent" for message in typed)
    for message, following in pairwise([*messages, {}]):
        if not _is_typed(message):
            yield from _of_a_chat(message, following)
        elif type_of(message) != "ToolCallSummaryMessage" or not has_events:
            yield Words(text_in(message.get("thought")))
            yield from _of_its_type(message, str(message.get("source")) in users)


def _of_its_type(message: Fields, is_the_users: bool) -> Sequence[Part]:
    content, result = message.get("content"), as_object(message.get("result"))
    match type_of(message):
        case "ToolCallRequestEvent" | "AssistantMessage" if isinstance(content, list):
            return calls_of(content)
        case "ToolCallExecutionEvent" | "FunctionExecutionResultMessage":
            return _results(content, "call_id")
        case "ToolCallSummaryMessage" if "tool_calls" in message:
            return [*calls_of(message["tool_calls"]), *_results(message.get("results"), "call_id")]
        case "CodeGenerationEvent":
            return _executed(text_in(content)) if message.get("code_blocks") else []
        case "CodeExecutionEvent":
            return [result_of(result.get("output"), exit_code=result.get("exit_code"))]
        case "ThoughtEvent":
            return [Words(text_in(content))]
        case "SystemMessage":
            return [Instructions(text_in(content))]
        case kind if kind.endswith("Event") or kind == "StopMessage":
            return unknown(kind)
        case kind:
            blocks = ["[image]" if isinstance(each, dict) else each for each in listed(content)]
            is_heard, is_text = is_the_users or kind == "UserMessage", not isinstance(content, list)
            return said(
                "user" if is_heard else "assistant", as_text(content) if is_text else blocks
            )


def _results(results: object, id_field: str) -> list[Part]:
    """`is_error` says only that the tool raised, so False leaves it to the result's text."""
    return [
        result_of(each.get("content"), each.get(id_field), bool(each.get("is_error")) or None)
        for each in objects(results)
    ]


def _of_a_chat(message: Fields, following: Fields) -> Read:
    text = text_in(message.get("content"))
    if results := _results(message.get("tool_responses"), "tool_call_id"):
        return results
    if output := _code_output(message):
        return [result_of(text[output.end() :], exit_code=output[1])]
    return _executed(text) if _code_output(following) and _CODE.search(text) else [message]


def _executed(text: str) -> list[Part]:
    code = "\n".join(_CODE.findall(text)).strip()
    return [Words(_CODE.sub("", text).strip()), call_of("execute_code", {"code": code})]


def _holds_run(names: Collection[str]) -> bool:
    return has(names, _STATES) or has(names, ("chat_history",), ("cost", "chat_id"))


def _unpack(row: Fields) -> Fields | None:
    context = as_object((as_object(row.get("agent_state")) or row).get("llm_context"))
    history = _from_the_users_side(objects(structured(row.get("chat_history"))))
    if not (messages := history or _thread(row) or objects(context.get("messages"))):
        return None
    for name in (*_STATES, "chat_history", "type", "version", "summary"):
        row.pop(name, None)
    return {"messages": messages}


def _thread(state: Fields) -> list[Fields]:
    """A team's manager has all that was said. Each agent's own state repeats a part of it."""
    inner = [*as_object(state.get("agent_states")).values(), state.get("inner_team_state")]
    threads = map(_thread, objects(inner))
    return objects(state.get("message_thread")) or max(threads, key=len, default=[])


def _from_the_users_side(history: list[Fields]) -> list[Fields]:
    """Whoever began the chat has written it down, and calls itself the assistant."""
    if not history or history[0].get("role") != "assistant":
        return history
    opener = history[0].get("name")

    def role(message: Fields) -> object:
        if message.get("role") not in ("user", "assistant") or message.get("tool_calls"):
            return message.get("role")
        is_own = message.get("name") == opener if opener else message["role"] == "assistant"
        return "user" if is_own and not message.get("function_call") else "assistant"

    return [message | {"role": role(message)} for message in history]


AUTOGEN = Format("AutoGen run", _claims, _read, holds_run=_holds_run, unpack=_unpack)
