"""Plain messages, in the forms that most providers, ShareGPT and OpenTelemetry share."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, get_args

from hippostream.runs.formats.responses import RESPONSES
from hippostream.runs.model import Call, CallOutcome, Result
from hippostream.runs.parts import (
    Heard,
    Instructions,
    Part,
    Unplaced,
    Words,
    is_of_a_tool,
    result_of,
)
from hippostream.runs.prose import calls_in, parts_in
from hippostream.runs.roles import Role, role_name, role_of
from hippostream.runs.values import (
    Fields,
    as_object,
    as_text,
    first_of,
    listed,
    objects,
    parsed,
    text_in,
    type_of,
)
from hippostream.schemas import Refusal

_CONTENT = ("content", "value", "text", "parts", "output", "summary", "refusal")
_CALLS = ("tool_calls", "function_call", "toolCalls", "tool_call", "function_calls")
_READ_FIELDS = {"role", "content", *_CALLS}
_OF_TOOLS = re.compile(
    r"(?i)(?:tool|function)_?(?:call|use|invocation|request|execution|result|response|output)s?"
)
_OF_A_FAILURE = re.compile(r"(?i)err(?:or|\b)|fail|exception|denied|reject|cancel|abort|timeout")
_OF_SUCCESS = re.compile(r"(?i)(?:is_?)?(?:ok|succe\w+)")
_STATES = ("status", "state", "outcome", "type", "kind", "subtype")
_OF_A_VALUE = re.compile(r"(?i)result|output|response|return|stdout|stderr|body|payload")
_CALL_FIELDS = ("functionCall", "function_call", "toolUse")
_RESULT_FIELDS = ("functionResponse", "function_response", "toolResult")
_TOOL_RESPONSE = re.compile(r"</?tool_response>")
_CALL_BLOCKS = """
    tool_use tool_call function_call server_tool_use server_tool_call invalid_tool_call mcp_tool_use
    """.split()
_RESULT_BLOCKS = ("tool_result", "tool_call_response")
_SILENT_BLOCKS = {"redacted_thinking", "text", "thinking", "reasoning", "output_text"}
_NAMELESS = Unplaced("a call with no name")


def read(messages: Sequence[Fields], transcript: Sequence[object]) -> Iterator[Part]:
    """Reads the messages of a transcript that no format has read, and leaves out demonstrations."""
    unwrapped = pairwise([*map(_unwrapped, messages), {}])
    for given, (message, following) in zip(messages, unwrapped, strict=True):
        if not (role := role_of(message)):
            name = role_name(message)
            fault = f"the role {name[:40]!r} is unknown" if name else "role is required"
            # One that a format has taken out of a record of its own has no number.
            number = next((f".{n}" for n, each in enumerate(transcript) if each is given), "")
            raise Refusal(
                "invalid_event", f"messages{number}: {fault}; use user, assistant or tool"
            )
        is_untrained = _is_untrained(message if role == "assistant" else following)
        if not is_an_example(message) and (role == "system" or not is_untrained):
            yield from said(role, first_of(message, *_CONTENT), message)


def said(role: Role, content: object, message: Fields | None = None) -> list[Part]:
    """Reads a text or a list of blocks, with what other fields its message has, such as calls."""
    message = message or {}
    if role == "system":
        name = as_text(message.get("unplaced"))
        return [Unplaced(name) if name else Instructions(text_in(content), message.get("tools"))]
    others = sorted(message.keys() - _READ_FIELDS, key=str)
    unread = [Unplaced(n) for n in others if _OF_TOOLS.fullmatch(str(n)) and message[n]]
    return beside_results([*_parts(role, content, message), *unread])


def beside_results(parts: list[Part]) -> list[Part]:
    """Marks the user's words among the parts of one message, if that holds a result too."""
    if not any(isinstance(part, Result) for part in parts):
        return parts
    return [Heard(p.text, is_beside_a_result=True) if isinstance(p, Heard) else p for p in parts]


def calls_of(given: object) -> list[Part]:
    calls = list(calls_in(given := parsed(given)))
    # A table writes an absent call as one whose fields are all empty.
    written = sum(any(each.values()) for each in objects(listed(given)))
    return [*[_NAMELESS] * (written - len(calls)), *calls]


def stands_alone(message: Fields) -> bool:
    return bool(role_of(message)) and not _is_untrained(_unwrapped(message))


def is_an_example(message: Fields) -> bool:
    is_marked = message.get("is_demo") is True or message.get("example") is True
    return is_marked or message.get("name") in ("example_user", "example_assistant")


def _is_untrained(message: Fields) -> bool:
    """This is how fine-tuning files mark a reply that is only there as context."""
    is_marked = message.get("weight") == 0 or message.get("loss") is False
    return is_marked and role_of(message) == "assistant" and not message.get("tool_calls")


def _unwrapped(message: Fields) -> Fields:
    """A log may keep a message inside a record of its own."""
    inner = first_of(message, "message", "data")
    if isinstance(inner, dict):
        return inner | {"role": role_name(message)}
    return {"content": inner} | message if isinstance(inner, str) else message


def _parts(role: Role, content: object, message: Fields) -> Sequence[Part]:
    if role == "call":
        own = {"name": role_name(message), "arguments": first_of(message, "action", "queries")}
        return _calls_or_text(content or own | message, content)
    each_block = [content] if isinstance(content, str) else _joined(listed(content))
    blocks = [part for block in each_block for part in _block(block, role)]
    if role == "tool" and not any(isinstance(part, Result) for part in blocks):
        responses = _TOOL_RESPONSE.split(content)[1::2] if isinstance(content, str) else []
        return [part for each in responses or [content] for part in _result(message, each)]
    calls = calls_of(given) if (given := first_of(message, *_CALLS)) else []
    # LangChain has a call both among the provider's blocks and in a field of its own.
    ids = {call.id for call in calls if isinstance(call, Call) and call.id}
    blocks = [part for part in blocks if not (isinstance(part, Call) and part.id in ids)]
    return [*(_words(role, text) for text in _thoughts(message)), *blocks, *calls]


def _thoughts(message: Fields) -> list[str]:
    if isinstance(text := first_of(message, "reasoning_content", "reasoning", "thinking"), str):
        return [text]
    blocks = objects(listed(first_of(message, "thinking_blocks", "reasoning_details")))
    return [as_text(first_of(block, "thinking", "text")) for block in blocks]


def _words(role: Role, text: str) -> Part:
    return Heard(text) if role == "user" else Words(text)


def _calls_or_text(calls: object, text: object) -> Sequence[Part]:
    return list(calls_in(calls)) or [Words(as_text(text)), _NAMELESS]


def _joined(blocks: list[Any]) -> Iterator[Any]:
    """With citations, one sentence comes as several blocks of text."""
    is_cited = any(block.get("citations") for block in objects(blocks))
    for is_text, alike in groupby(blocks, lambda b: isinstance(b, dict) and type_of(b) == "text"):
        group = list(alike)
        yield from ["".join(text_in([b]) for b in group)] if is_text and is_cited else group


def _block(block: object, role: Role) -> Iterator[Part]:
    if not isinstance(block, dict):
        text = as_text(block)
        yield from parts_in(text) if role == "assistant" else [_words(role, text)]
        return
    kind, inner = type_of(block), first_of(block, "text", "value", "thinking", "content", "refusal")
    if kind in _CALL_BLOCKS or first_of(block, *_CALL_FIELDS):
        yield from _calls_or_text(block.get("value") or block, inner)
    elif kind.endswith(_RESULT_BLOCKS):
        yield from _result(block, first_of(block, "content", "response", "result", "output"))
    elif isinstance(result := first_of(block, *_RESULT_FIELDS), dict):
        yield from _result(result, first_of(result, "response", "content"))
    elif kind in ("thinking", "reasoning") and isinstance(inner, str):
        yield _words(role, inner)
    elif RESPONSES.claims(block):  # LangChain keeps these items among the blocks
        for each in RESPONSES.read([block]):
            yield from read([each], [each]) if isinstance(each, dict) else [each]
    elif kind not in _SILENT_BLOCKS and is_of_a_tool(kind):
        yield Unplaced(kind)
        yield _words(role, inner if isinstance(inner, str) else f"[{kind[:40]}]")
    elif isinstance(inner, str):
        yield from _block(inner, role)
    elif isinstance(source := block.get("source"), dict) and type_of(source) == "text":
        yield _words(role, as_text(source.get("data")))
    elif kind not in _SILENT_BLOCKS:
        yield _words(role, f"[{kind[:40]}]" if kind else as_text(block))


def _result(fields: Fields, content: object) -> list[Part]:
    says_error = fields.get("status") == "error" or fields.get("error") is True
    flag = says_error or first_of(fields, "is_error", "isError")
    outcome = fields.get("call_outcome")
    result = result_of(
        content,
        first_of(fields, "tool_call_id", "tool_use_id", "call_id", "toolCallId", "id"),
        flag if isinstance(flag, bool) else None,
        fields.get("exit_code"),
        outcome if outcome in get_args(CallOutcome) else None,
    )
    unread = [name for name, value in fields.items() if _may_matter(name, value, result)]
    if not result.is_error and _OF_A_FAILURE.search(type_of(as_object(content))):
        unread.append("type")
    return [*(Unplaced(f"a result's field {name}") for name in unread), result]


def _may_matter(name: str, value: object, result: Result) -> bool:
    """Whether a field may hold the text that a result lacks, or a failure that it does not show."""
    if not result.text and value and _OF_A_VALUE.search(name) and not isinstance(value, list):
        return True
    if result.is_error or result.outcome:
        return False
    if name in _STATES:
        return _OF_A_FAILURE.search(str(value)) is not None
    return bool(_OF_A_FAILURE.search(name) if value else value is False and _OF_SUCCESS.match(name))
