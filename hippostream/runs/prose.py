"""Finds the calls that a model wrote into its text: as ReAct, or in tags."""

import re
from collections.abc import Iterator
from itertools import pairwise

from hippostream.runs.model import Call, Result
from hippostream.runs.parts import CallInText, Part, Words, call_of
from hippostream.runs.values import as_text, first_of, parsed
from hippostream.text.protected import unprotected

_THINK_TAG = re.compile(r"</?(?:think|thinking|reasoning)>")
_CALL_TAG = re.compile(r"</?(?:tool_call|functioncall)>")
_FUNCTION_TAG = re.compile(r"^<function=([\w.-]{1,100})>", re.MULTILINE)
_PARAMETER_TAG = re.compile(r"<parameter=([\w.-]{1,100})>")
_LABEL = re.compile(
    r"^[ \t*]{0,8}(?P<label>Thought|Think|Action Input|Action|Act|Observation|Obs|Final Answer)"
    r"(?: ?\d{1,4})?\*{0,2}:\*{0,2}",
    re.MULTILINE,
)
_BARE_CALL = re.compile(r"\s{0,9}[\w.-]{1,100}[\[(]")
_TOOL = re.compile(r"[\w.-]{1,100}")


def without_thinking_tags(text: str) -> str:
    """Drops the tags, closed or not, and keeps the reasoning that is inside them."""
    kept, position = [], 0
    for tag in unprotected(_THINK_TAG, text) if _THINK_TAG.search(text) else ():
        kept.append(text[position : tag.start()].rstrip())
        position = tag.end()
    return "\n\n".join(filter(None, [*kept, text[position:]])) if kept else text


def is_react(text: str) -> bool:
    labels = {match["label"] for match in _LABEL.finditer(text)}
    return bool(labels & {"Action", "Act"}) and bool(labels & {"Observation", "Obs"})


def parts_in(text: str) -> Iterator[Part]:
    """Reads an assistant's text into its words and the calls that are written in it."""
    for number, piece in enumerate(_CALL_TAG.split(without_thinking_tags(text))):
        calls = list(calls_in(piece)) if number % 2 else []
        yield from (CallInText(*call) for call in calls) if calls else _tagged(piece)


def calls_in(value: object) -> Iterator[Call]:
    """Reads an object with a name and arguments, a list of those, or either as a string."""
    value = parsed(value)
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, dict):
            inner = first_of(each, "function", "functionCall", "function_call", "toolUse", "custom")
            fields = each | inner if isinstance(inner, dict) else each
            own = inner if isinstance(inner, str) else None  # in Inspect, `function` is the name
            if (
                name := first_of(fields, "name", "tool.name", "toolName", "tool", "tool_name")
                or own
            ):
                arguments = first_of(
                    fields, "arguments", "input", "args", "parameters", "tool.args"
                )
                call = call_of(name, arguments, first_of(fields, "call_id", "id", "toolCallId"))
                call = call._replace(written=as_text(fields.get("written")) or None)
                yield CallInText(*call) if fields.get("in_text") else call


def written_call(text: str, tool: str | None = None) -> Call:
    """Reads a call in a model's own notation, such as `Search[Oslo]` or `go north`."""
    tool = tool or (found[0] if (found := _TOOL.search(text)) else "action")
    given = text.removeprefix(tool).strip()
    is_bracketed = given[:1] + given[-1:] in ("()", "[]")
    return Call(tool, parsed(given[1:-1] if is_bracketed else given), written=text)


def _tagged(text: str) -> Iterator[Part]:
    """Reads calls as OpenHands and Qwen write them, with a tag for the tool and each argument."""
    before, *rest = _FUNCTION_TAG.split(text)
    yield from _react(before)
    for tool, tail in zip(rest[::2], rest[1::2], strict=True):
        body, _, after = tail.partition("</function>")
        _, *given = _PARAMETER_TAG.split(body)
        values = (value.partition("</parameter>")[0].strip("\n") for value in given[1::2])
        call = call_of(tool, dict(zip(given[::2], values, strict=True)) or body.strip())
        yield call if tool == "finish" else CallInText(*call)
        yield Words(after)


def _react(text: str) -> Iterator[Part]:
    labels = list(_LABEL.finditer(text))
    names = {label["label"] for label in labels}
    # A line that begins "Action:" is common in a list of things to do, or of kinds of film.
    is_bare_call = bool(labels) and _BARE_CALL.match(text, labels[0].end())
    if not names & {"Action", "Act"} or (len(names) == 1 and not is_bare_call):
        yield Words(text)
        return
    ends = [label.start() for label in labels[1:]] + [len(text)]
    sections = [
        (m["label"], text[m.end() : end].strip()) for m, end in zip(labels, ends, strict=True)
    ]
    yield Words(text[: labels[0].start()])
    previous = ""
    for (label, body), (next_label, next_body) in pairwise([*sections, ("", "")]):
        if label in ("Action", "Act"):
            call = call_of(body, next_body) if next_label == "Action Input" else written_call(body)
            yield call if call.tool.lower() == "finish" else CallInText(*call)
        elif label in ("Observation", "Obs"):
            yield Result(body)
        elif label != "Action Input" or previous not in ("Action", "Act"):
            yield Words(f"Final answer: {body}" if label == "Final Answer" else body)
        previous = label
