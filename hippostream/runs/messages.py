"""Reads messages in the plain forms that most providers, ShareGPT and OpenTelemetry share."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

from hippostream.runs.formats import dialect_of, translated
from hippostream.runs.formats.dialect import is_of_a_tool, text_in, type_of
from hippostream.runs.formats.responses import RESPONSES, depends_on_others
from hippostream.runs.model import Call, Result
from hippostream.runs.parts import CallInText, Instructions, Part, Unplaced, Words
from hippostream.runs.prose import calls_in, parts_in
from hippostream.runs.roles import Role, role_name, role_of
from hippostream.runs.values import as_object, as_text, first_of, listed, objects, parsed
from hippostream.schemas import Refusal

_THINKING_FIELDS = ("reasoning_content", "reasoning", "thinking")
_THINKING_BLOCKS = ("thinking_blocks", "reasoning_details")
_CALLS = ("tool_calls", "function_call", "toolCalls", "tool_call", "function_calls")
_READ_FIELDS = {"role", "content", *_CALLS}
_OF_TOOLS = re.compile(r"(?i)(?:tool|function)_?(?:call|use|invocation|result|response|output)s?")
_CALL_FIELDS = ("functionCall", "function_call", "toolUse")
_RESULT_FIELDS = ("functionResponse", "function_response", "toolResult")
_TOOL_RESPONSE = re.compile(r"</?tool_response>")
_IMAGES = {"image", "image_url", "input_image", "computer_screenshot"}
_MEDIA = {"input_file", *_IMAGES}
_OF_A_RESULT = {"text", "output_text", "input_text", *_MEDIA}
_CALL_BLOCKS = {
    "tool_use",
    "tool_call",
    "tool-call",
    "function_call",
    "server_tool_use",
    "server_tool_call",
    "invalid_tool_call",
    "mcp_tool_use",
}
_RESULT_BLOCKS = ("tool_result", "tool-result", "tool_call_response")
_SILENT_BLOCKS = {"redacted_thinking", "text", "thinking", "reasoning", "output_text"}


def is_message(value: object) -> bool:
    return isinstance(value, dict) and bool(role_of(value) or dialect_of(value))


def has_role(value: object) -> bool:
    return isinstance(value, dict) and bool(role_name(value) or dialect_of(value))


def stands_alone(message: object) -> bool:
    """Whether it is read in the same way, and lets others be, in any transcript of such."""
    if not isinstance(message, dict):
        return False
    if (dialect := dialect_of(message)) is RESPONSES:
        return not depends_on_others(message)
    return not dialect and bool(role_of(message)) and not _is_untrained(_unwrapped(message))


def read_messages(messages: Sequence[Any]) -> Iterator[tuple[Role, Words | Call | Result]]:
    """In order, without system prompts and demonstrations."""
    for role, parts in parts_by_message(messages):
        for part in parts:
            if not isinstance(part, Unplaced | Instructions):
                yield role, part.call if isinstance(part, CallInText) else part


def awaits_results(reply: Sequence[Any]) -> bool:
    """A call that the provider runs itself comes with its result."""
    parts = [part for _, part in read_messages(reply)]
    return sum(isinstance(p, Call) for p in parts) > sum(isinstance(p, Result) for p in parts)


def parts_by_message(messages: Sequence[Any]) -> Iterator[tuple[Role, list[Part]]]:
    for number, message in enumerate(messages):
        if not isinstance(message, dict):
            raise Refusal("invalid_event", f"messages.{number} must be an object with a role")
    read = [(_role(n, each), _unwrapped(each)) for n, each in enumerate(translated(messages))]
    for (role, message), (_, following) in pairwise([*read, ("system", {"role": "system"})]):
        leads_to_one = role != "assistant" and _is_untrained(following)
        if role == "system" and "unplaced" in message:
            yield role, [Unplaced(str(message["unplaced"])[:60])]
        elif role == "system":
            yield role, [Instructions(text_in(first_of(message, "content", "value", "parts")))]
        elif _is_demonstration(message) or leads_to_one:
            yield role, []
        else:
            yield role, [*_parts(role, message), *_unread_fields(message)]


def _role(number: int, message: dict[str, Any]) -> Role:
    if not (role := role_of(message)):
        name = role_name(message)
        fault = f"the role {name[:40]!r} is unknown" if name else "role is required"
        raise Refusal("invalid_event", f"messages.{number}: {fault}; use user, assistant or tool")
    return role


def _unread_fields(message: dict[str, Any]) -> Iterator[Unplaced]:
    for name in sorted(message.keys() - _READ_FIELDS, key=str):
        if _OF_TOOLS.fullmatch(str(name)) and message[name]:
            yield Unplaced(name)


def _unwrapped(message: dict[str, Any]) -> dict[str, Any]:
    """A log may keep a message inside a record of its own."""
    inner = first_of(message, "message", "data")
    if isinstance(inner, dict):
        return inner | {"role": role_name(message)}
    return {"content": inner} | message if isinstance(inner, str) else message


def _is_demonstration(message: dict[str, Any]) -> bool:
    is_example = message.get("name") in ("example_user", "example_assistant")
    is_marked = message.get("is_demo") is True or message.get("example") is True
    return is_example or is_marked or _is_untrained(message)


def _is_untrained(message: dict[str, Any]) -> bool:
    """How fine-tuning files mark a reply that is only there as context."""
    is_marked = message.get("weight") == 0 or message.get("loss") is False
    return is_marked and role_of(message) == "assistant" and not message.get("tool_calls")


def _parts(role: Role, message: dict[str, Any]) -> Iterator[Part]:
    content = first_of(message, "content", "value", "text", "parts", "output", "summary", "refusal")
    if role == "call":
        own = {"name": role_name(message), "arguments": first_of(message, "action", "queries")}
        yield from _calls_or_text(content or own | message, content)
        return
    each_block = [content] if isinstance(content, str) else _joined(listed(content))
    blocks = [part for block in each_block for part in _block(block, role)]
    if role == "tool" and not any(isinstance(part, Result) for part in blocks):
        responses = _TOOL_RESPONSE.split(content)[1::2] if isinstance(content, str) else []
        yield from (_result(message, each) for each in responses or [content])
        return
    thinking = first_of(message, *_THINKING_FIELDS)
    thoughts = [thinking] if isinstance(thinking, str) else []
    for block in [] if thoughts else listed(first_of(message, *_THINKING_BLOCKS)):
        thoughts.append(
            as_text(first_of(block, "thinking", "text")) if isinstance(block, dict) else ""
        )
    yield from map(Words, thoughts)
    if not (given := parsed(first_of(message, *_CALLS))):
        yield from blocks
        return
    calls = list(calls_in(given))
    # A table writes an absent call as one whose fields are all empty.
    written = sum(any(each.values()) for each in objects(listed(given)))
    yield from [Unplaced("a call with no name")] * (written - len(calls))
    # LangChain has a call both among the provider's blocks and in a field of its own.
    ids = {call.id for call in calls if call.id}
    yield from (part for part in blocks if not (isinstance(part, Call) and part.id in ids))
    yield from calls


def _calls_or_text(calls: object, text: object) -> Sequence[Part]:
    found: list[Part] = list(calls_in(calls))
    return found or [Words(as_text(text)), Unplaced("a call with no name")]


def _joined(blocks: list[Any]) -> Iterator[Any]:
    """With citations, one sentence comes as several blocks of text."""
    is_cited = any(isinstance(block, dict) and block.get("citations") for block in blocks)
    for is_text, alike in groupby(
        blocks, lambda b: isinstance(b, dict) and b.get("type") == "text"
    ):
        run = list(alike)
        yield from ["".join(as_text(b.get("text")) for b in run)] if is_text and is_cited else run


def _block(block: object, role: Role) -> Iterator[Part]:
    if not isinstance(block, dict):
        yield from parts_in(as_text(block)) if role == "assistant" else [Words(as_text(block))]
        return
    kind = str(block.get("type") or "")
    text = first_of(block, "text", "value", "thinking", "content", "refusal")
    if kind in _CALL_BLOCKS or first_of(block, *_CALL_FIELDS):
        yield from _calls_or_text(block.get("value") or block, text)
    elif kind.endswith(_RESULT_BLOCKS):
        yield _result(block, first_of(block, "content", "response", "result", "output"))
    elif isinstance(inner := first_of(block, *_RESULT_FIELDS), dict):
        yield _result(inner, first_of(inner, "response", "content"))
    elif kind in ("thinking", "reasoning") and isinstance(text, str):
        yield Words(text)
    elif RESPONSES.claims(block):  # LangChain keeps these items among the blocks
        yield from (part for _, parts in parts_by_message([block]) for part in parts)
    elif kind not in _SILENT_BLOCKS and is_of_a_tool(kind):
        yield Unplaced(kind[:60])
        yield Words(text if isinstance(text, str) else f"[{kind[:40]}]")
    elif isinstance(text, str):
        yield from _block(text, role)
    elif isinstance(source := block.get("source"), dict) and source.get("type") == "text":
        yield Words(as_text(source.get("data")))
    elif kind not in _SILENT_BLOCKS:
        yield Words(f"[{kind[:40]}]" if kind else as_text(block))


def _result(fields: dict[str, Any], content: object) -> Result:
    flag = first_of(fields, "is_error", "isError")
    call_id = first_of(fields, "tool_call_id", "tool_use_id", "call_id", "toolCallId", "id")
    is_refused = fields.get("status") == "error" or type_of(as_object(content)).endswith("_error")
    is_error = True if is_refused else flag if isinstance(flag, bool) else None
    return Result(_text_of_a_result(content), str(call_id) if call_id else None, is_error)


def _text_of_a_result(content: object) -> str:
    blocks = listed(content)
    if not blocks or not all(map(_is_block_of_a_result, blocks)):
        return as_text(content)
    texts = [first_of(block, "text", "value", "content") for block in blocks]
    if any(isinstance(text, str) for text in texts):
        return "\n".join(filter(None, map(as_text, texts)))
    kinds = [type_of(block) for block in blocks]  # their base64 must not be read as words
    return " ".join("[image]" if k in _IMAGES else "[file]" for k in kinds if k in _MEDIA)


def _is_block_of_a_result(value: object) -> bool:
    """Or else it is data, which may well have a `type` and a `text` of its own."""
    if not isinstance(value, dict):
        return False
    return value.keys() == {"text"} or str(value.get("type")) in _OF_A_RESULT
