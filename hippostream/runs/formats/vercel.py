"""The Vercel AI SDK's messages: those for a model, and those for a page, which hold results too."""

from collections.abc import Iterator, Sequence

from hippostream.runs.formats.chat import calls_of, said
from hippostream.runs.formats.format import Format, Read
from hippostream.runs.model import Result
from hippostream.runs.parts import Part, call_of, result_of
from hippostream.runs.roles import role_of
from hippostream.runs.values import Fields, as_object, first_of, listed, objects, type_of

_UNSPOKEN = ("step-start", "source", "data-", "tool-approval-")
_OF_TOOLS = ("tool-", "dynamic-tool")
_OUTPUTS = ("text", "json", "error-text", "error-json", "content")


def _claims(message: Fields) -> bool:
    blocks = objects(first_of(message, "parts", "content"))
    is_its_own = any(type_of(block).startswith(_UNSPOKEN + _OF_TOOLS) for block in blocks)
    return (is_its_own or "toolInvocations" in message) and role_of(message) is not None


def _read(messages: Sequence[Fields]) -> Read:
    for message in messages:
        if not _claims(message) or not (role := role_of(message)):
            yield message
            continue
        invoked = objects(message.get("toolInvocations"))  # version 4 had these, and no parts
        blocks = listed(message.get("parts")) or [
            *({"type": "tool-invocation", "toolInvocation": each} for each in invoked),
            *listed(message.get("content")),
        ]
        has_steps = "step-start" in map(type_of, objects(blocks))
        results: list[Part] = []
        for block in blocks:
            is_a_tools = (kind := type_of(as_object(block))).startswith(_OF_TOOLS)
            if not (has_steps and is_a_tools):  # the calls of one step were made together
                yield from results
                results = []
            if is_a_tools and not kind.startswith(_UNSPOKEN):
                fields = as_object(block.get("toolInvocation")) or block
                yield from _calls(fields)
                results += _results(fields)
            elif not kind.startswith(_UNSPOKEN):
                yield from said(role, [block])
        yield from results


def _calls(block: Fields) -> list[Part]:
    """A page's part has a state, and its type names its tool."""
    if "state" in block:
        tool = block.get("toolName") or type_of(block).removeprefix("tool-")
        given = first_of(block, "input", "rawInput", "args")
        return [call_of(tool, given, block.get("toolCallId"))]
    return [] if type_of(block) in ("tool-result", "tool-error") else calls_of(block)


def _results(block: Fields) -> Iterator[Result]:
    kind, call_id, state = type_of(block), block.get("toolCallId"), block.get("state")
    approval, output = as_object(block.get("approval")), first_of(block, "output", "result")
    typed = as_object(output) if not state and "output" in block else {}
    is_denied = state == "output-denied" or approval.get("approved") is False
    if is_denied or type_of(typed) == "execution-denied":
        reason = (approval | typed).get("reason") or "Approval was denied."
        yield result_of(reason, call_id, is_error=True, outcome="refused")
    elif state == "output-error" or kind == "tool-error":
        yield result_of(first_of(block, "errorText", "error"), call_id, is_error=True)
    elif type_of(typed) in _OUTPUTS and "value" in typed:
        yield result_of(_value(typed), call_id, type_of(typed).startswith("error") or None)
    elif kind == "tool-result" or output is not None or state in ("output-available", "result"):
        yield result_of(output, call_id, bool(block.get("isError")) or None)


def _value(output: Fields) -> object:
    """Media are only named, so that their base64 is not read as words."""
    if type_of(output) != "content":
        return output["value"]
    blocks = objects(output["value"])
    return [b if type_of(b) == "text" else {"type": _medium(b)} for b in blocks]


def _medium(block: Fields) -> str:
    return "image" if "image" in f"{type_of(block)} {block.get('mediaType')}" else "input_file"


VERCEL = Format("Vercel AI SDK chat", _claims, _read, stands_alone=lambda _: True)
