"""The two guesses that a reader must not make, since either would hide a misread log."""

import re
from collections.abc import Iterable

from hippostream.privacy.vocabulary import name_words
from hippostream.runs.values import Fields, has, type_of

_OF_A_CALL = ("tool_call_id", "tool_use_id", "tool_calls", "function_call")
_OF_A_TURN = ("role", "observation")
# A document may name these too: a manual its tool, and a speech its speaker and its event.
_OF_EITHER = ("tool_name", "speaker", "event")
_OF_A_SESSION = ("session_id", "run_id", "trace_id")
_OF_A_TOOLS_USE = re.compile(
    r"(?:^|_)(?:args|arguments|params|input|output|result|response|error|call_id)$|^timestamp$"
)
# Of a whole word, so that neither "recall" is a call nor "blog" a log.
_TYPE_OF_A_TOOLS_LINE = re.compile(
    r"(?:tool|function|call|result|output|observation|action)+"
    r"(?:use|request|response|invocation|message|event|error)?s?"
)
_TYPE_OF_A_LINE = re.compile(
    r"(?:user|human|assistant|agent|system|ai|message|event|log|error|operation)+s?"
)
_OF_ACTIONS = re.compile(r"action|command|tool|call|traj|history|event|messages|turns", re.I)
_AN_ACTION = re.compile(
    r"""^\W*(?:Action\b|[\w.]+[(\[].*[)\]]\s*$)|"(?:action|tool\w*|role)":""", re.M
)


def is_a_stray_line(row: Fields, *, is_among_parts: bool) -> bool:
    """Whether a row with a text is rather a line of some log than a document."""
    if has(row, _OF_A_CALL) or ("tool_name" in row and _is_a_tools_use(row, is_among_parts)):
        return True
    if "title" in row:
        return False
    if "content" not in row:
        is_an_event = has(row, _OF_A_TURN + _OF_EITHER) or has(row, ("type",), ("session_id",))
        return is_among_parts and is_an_event
    return is_among_parts or _is_an_event(row)


def _is_a_tools_use(row: Fields, is_among_parts: bool) -> bool:
    return is_among_parts or _is_an_event(row) or any(map(_OF_A_TOOLS_USE.search, row))


def _is_an_event(row: Fields) -> bool:
    kind, event = type_of(row), str(row.get("event", ""))
    # A log's event is a name such as tool_result, and a document's may be "Earnings call".
    is_a_name = " " not in event or "tool" in event.lower().split()
    return (
        has(row, _OF_A_TURN)
        or has(row, ("type",), ("session_id",))
        or has(row, _OF_EITHER, _OF_A_SESSION)
        or _has_a_word(kind, _TYPE_OF_A_TOOLS_LINE)
        or ("timestamp" in row and _has_a_word(kind, _TYPE_OF_A_LINE))
        or (is_a_name and _has_a_word(event, _TYPE_OF_A_TOOLS_LINE, _TYPE_OF_A_LINE))
    )


def _has_a_word(name: str, *patterns: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(word) for word in name_words(name) for pattern in patterns)


def are_actions(paths: Iterable[str], given: object) -> bool:
    """Whether what was mapped as a solution is what an agent did, which may well have failed."""
    if any(map(_OF_ACTIONS.search, paths)):
        return True
    steps = given if isinstance(given, list) else [given]
    return any(isinstance(step, str) and _AN_ACTION.search(step[:500]) for step in steps)
