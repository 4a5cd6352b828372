"""The items of OpenAI's Responses API, and a whole response in place of its items."""

from collections.abc import Sequence
from typing import Any

from hippostream.runs.formats.format import Format, Read
from hippostream.runs.model import Result
from hippostream.runs.parts import Unplaced, Words, call_of, result_of
from hippostream.runs.roles import role_of
from hippostream.runs.values import (
    Fields,
    as_object,
    as_text,
    first_of,
    listed,
    objects,
    text_in,
    type_of,
)

_BOOKKEEPING = """
    mcp_list_tools additional_tools item_reference compaction compaction_trigger
    configuration_update reasoning_deadline current_time_reminder
    """.split()
_OTHERS = """
    reasoning program program_output tool_search_output mcp_approval_request mcp_approval_response
    """.split()
_ITEMS = frozenset(_BOOKKEEPING + _OTHERS)
_PLAIN = ("function_call", "tool_call", "function_call_output")
# The provider runs these itself, and one item holds both the call and its result.
_HOSTED = """
    mcp_call web_search_call file_search_call code_interpreter_call image_generation_call
    """.split()
_ARGUMENTS = ("arguments", "input", "revised_prompt", "action", "actions", "operation", "queries")
_OF_ANY_ITEM = """
    id call_id type status caller created_by execution container_id fingerprint outputs result
    error sources
    """.split()


def _claims(item: Fields) -> bool:
    kind = type_of(item)
    if kind in _ITEMS or item.get("object") == "response":
        return True
    return kind.endswith(("_call", "_call_output")) and "role" not in item and "from" not in item


def _stands_alone(item: Fields) -> bool:
    return type_of(item) != "mcp_approval_request" and item.get("object") != "response"


def _read(records: Sequence[Fields]) -> Read:
    items = [item for record in records for item in _items_in(record)]
    made = {str(item.get("approval_request_id")) for item in items if type_of(item) == "mcp_call"}
    for item in items:
        kind = type_of(item)
        if kind in _BOOKKEEPING or (kind == "mcp_approval_request" and str(item.get("id")) in made):
            continue
        if _claims(item) and kind not in _PLAIN:
            yield from _item(item, kind)
        else:
            yield item if role_of(item) or "role" in item or not kind else Unplaced(kind)


def _items_in(record: Fields) -> list[Fields]:
    return objects(record.get("output")) if record.get("object") == "response" else [record]


def _item(item: Fields, kind: str) -> Read:
    call_id = first_of(item, "call_id", "approval_request_id", "id")
    if kind == "reasoning":
        reasoning = item.get("content") or first_of(item, "summary", "text", "reasoning")
        yield from (Words(text_in([each])) for each in listed(reasoning))
    elif kind == "mcp_approval_response":
        if not item.get("approve"):
            reason = item.get("reason") or "Approval was denied."
            yield result_of(reason, call_id, is_error=True, outcome="refused")
    elif kind.endswith("_output"):
        yield _result(item, call_id)
    else:
        yield call_of(item.get("name") or kind, _arguments(item), call_id)
        is_over = item.get("status") in (None, "completed", "failed", "incomplete")
        if kind in _HOSTED and is_over:
            yield _result(item, call_id)


def _arguments(item: Fields) -> Any:
    given = first_of(item, *_ARGUMENTS)
    if given is item.get("action") and isinstance(given, dict):
        return {name: v for name, v in given.items() if v not in (None, {}) and name != "sources"}
    own = {name: v for name, v in item.items() if v is not None and name not in _OF_ANY_ITEM}
    return own if given is None and "name" not in item else given


def _result(item: Fields, call_id: object) -> Result:
    failed, exit_code = item.get("status") == "failed" or None, None
    if error := item.get("error"):
        return result_of(first_of(as_object(error), "message", "content") or error, call_id, True)
    output = first_of(item, "output", "outputs", "results", "result")
    match type_of(item):
        case "shell_call_output" if isinstance(output, list):
            ends = [as_object(each.get("outcome")) for each in objects(output)]
            timed_out = any(type_of(end) == "timeout" for end in ends)
            texts = [each.get(name) for each in objects(output) for name in ("stdout", "stderr")]
            output = text_in([*texts, "The command timed out." if timed_out else None])
            failed = timed_out or None
            exit_code = next(filter(None, (end.get("exit_code") for end in ends)), 0)
        case "image_generation_call":
            output = output and "[image]"
        case "tool_search_output":
            output = ", ".join(as_text(tool.get("name")) for tool in objects(item.get("tools")))
        case "code_interpreter_call" | "file_search_call" | "web_search_call":
            found = objects(output or as_object(item.get("action")).get("sources"))
            output = text_in(list(map(_finding, found)))
    return result_of(output, call_id, failed, exit_code)


def _finding(found: Fields) -> object:
    is_image = type_of(found).startswith("image")
    return "[image]" if is_image else first_of(found, "logs", "text", "snippet", "url", "filename")


RESPONSES = Format("Responses API run", _claims, _read, _stands_alone)
