"""The typed parts that every format is read into, and that the reader joins into steps."""

import re
from dataclasses import dataclass
from typing import Any

from hippostream.runs.model import Call, CallOutcome, Result
from hippostream.runs.values import as_object, as_text, first_of, listed, parsed, type_of

_OF_A_TOOL = re.compile(
    r"tool|function|call(?!back)|result|output|observation|(?<![a-z])action", re.I
)
_MEDIA = dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "[image]")
_MEDIA["input_file"] = "[file]"
_OF_A_RESULT = {"text", "output_text", "input_text", *_MEDIA}


@dataclass(frozen=True, slots=True)
class Heard:
    """What the user said."""

    text: str
    is_beside_a_result: bool = False
    """Whether it shares its message with a result, as a harness's reminder does."""


@dataclass(frozen=True, slots=True)
class Words:
    """What the agent said or thought."""

    text: str


@dataclass(frozen=True, slots=True)
class Instructions:
    """A system prompt, and the definitions of any tools that come with it."""

    text: str
    tools: Any = None


@dataclass(frozen=True, slots=True)
class Unplaced:
    """Something that looks like a call or a result, and could not be read as one."""

    name: str


class CallInText(Call):
    """A call that the model wrote into its reply. Its result may come as a user's message."""


Part = Heard | Words | Instructions | Call | Result | Unplaced


def call_of(tool: object, arguments: object, call_id: object = None) -> Call:
    given = "" if arguments is None else parsed(arguments)
    return Call(str(tool or "tool"), given, as_text(call_id) or None)


def result_of(
    content: object,
    call_id: object = None,
    is_error: bool | None = None,
    exit_code: object = None,
    outcome: CallOutcome | None = None,
) -> Result:
    """`content` is a text, a list of blocks, or any other data."""
    is_error = True if type_of(as_object(content)).endswith("_error") else is_error
    code = int(str(exit_code)) if re.fullmatch(r"-?[0-9]{1,10}", str(exit_code)) else None
    return Result(_text_of_a_result(content), as_text(call_id) or None, is_error, code, outcome)


def unknown(kind: str) -> list[Part]:
    """Logs gain new kinds of bookkeeping all the time. Only a tool's is worth a mention."""
    return [Unplaced(kind)] if is_of_a_tool(kind) else []


def is_of_a_tool(kind: str) -> bool:
    return _OF_A_TOOL.search(kind) is not None


def _text_of_a_result(content: object) -> str:
    blocks = listed(content)
    if not blocks or not all(map(_is_block_of_a_result, blocks)):
        return as_text(content)
    texts = [first_of(block, "text", "value", "content") for block in blocks]
    if any(isinstance(text, str) for text in texts):
        return "\n".join(filter(None, map(as_text, texts)))
    # Media are only named, so that their base64 is not read as words.
    return " ".join(_MEDIA[kind] for kind in map(type_of, blocks) if kind in _MEDIA)


def _is_block_of_a_result(value: object) -> bool:
    """Anything else is data, which may well have a `type` and a `text` of its own."""
    return isinstance(value, dict) and (value.keys() == {"text"} or type_of(value) in _OF_A_RESULT)
