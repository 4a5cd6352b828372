"""What a message can hold, whatever its format."""

from typing import NamedTuple

from hippostream.runs.model import Call, Result
from hippostream.runs.values import parsed


class Words(NamedTuple):
    """Said or thought."""

    text: str


class Instructions(NamedTuple):
    """A system prompt."""

    text: str


class CallInText(NamedTuple):
    """A call that the model wrote into its reply. Its result may come as a user's message."""

    call: Call


class Unplaced(NamedTuple):
    """It looks like a call or a result, and could not be read as one."""

    name: str


Part = Words | Instructions | Call | CallInText | Result | Unplaced


def call_of(tool: object, arguments: object, call_id: object = None) -> Call:
    given = "" if arguments is None else parsed(arguments)
    return Call(str(tool or "tool"), given, str(call_id) if call_id else None)
