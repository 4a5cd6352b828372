"""The two guesses that a reader must not make, since either would hide a misread log."""

import re
from collections.abc import Iterable

from hippostream.importer.shape import has
from hippostream.text.runs.dialects.dialect import is_of_a_tool, type_of
from hippostream.text.traces.fields import Fields

_OF_A_CALL = ("tool_call_id", "tool_use_id", "tool_calls", "function_call", "tool_name")
_OF_AN_EVENT = ("role", "speaker", "event", "observation")
_TYPE_OF_A_LINE = re.compile(
    r"user|human|assistant|agent|system|message|event|log|result|output|error|operation|^ai$", re.I
)
_OF_ACTIONS = re.compile(r"action|command|tool|call|traj|history|event|messages|turns", re.I)
_AN_ACTION = re.compile(
    r"""^\W*(?:Action\b|[\w.]+[(\[].*[)\]]\s*$)|"(?:action|tool\w*|role)":""", re.M
)


def is_a_stray_line(row: Fields, *, is_among_parts: bool) -> bool:
    """Whether a row with a text is rather a line of some log than a document."""
    if has(row, _OF_A_CALL):
        return True
    if "title" in row:
        return False
    if "content" not in row:
        return is_among_parts and (has(row, _OF_AN_EVENT) or has(row, ("type",), ("session_id",)))
    is_an_event = has(row, ("type",), ("session_id",)) or is_of_a_tool(type_of(row))
    is_an_event |= has(row, ("timestamp",)) and bool(_TYPE_OF_A_LINE.search(type_of(row)))
    return is_among_parts or is_an_event or has(row, _OF_AN_EVENT)


def are_actions(paths: Iterable[str], given: object) -> bool:
    """Whether what was mapped as a solution is what an agent did, which may well have failed."""
    if any(map(_OF_ACTIONS.search, paths)):
        return True
    steps = given if isinstance(given, list) else [given]
    return any(isinstance(step, str) and _AN_ACTION.search(step[:500]) for step in steps)
