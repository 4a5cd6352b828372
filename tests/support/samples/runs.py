"""One made-up run, as each format would write it."""

import json

from hippostream.actions.reading import read_run
from hippostream.runs.rendering import RenderedRun

REQUEST = "Please move my booking B7 to Friday."
ERROR = "Error: the calendar is locked by another editor"


def call(name, arguments, call_id="c1"):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": call_id, "type": "function", "function": function}


def acts(name, result, /, thought=None, **arguments):
    return [
        {"role": "assistant", "content": thought, "tool_calls": [call(name, arguments)]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
    ]


def says(role, text):
    return [{"role": role, "content": text}]


def rendered(messages):
    return RenderedRun.of(read_run(messages))


REBOOKING = [
    *says("system", "You are the booking desk."),
    *says("user", REQUEST),
    *acts("find_booking", '{"id": "B7", "day": "Monday"}', id="B7"),
    *acts("move_booking", ERROR, id="B7", day="Friday"),
    *acts("ponder", "noted", "It may be free by now."),
    *acts("move_booking", "moved", id="B7", day="Friday", force=True),
    *says("assistant", "It is on Friday now. Anything else?"),
    *says("user", "Send me the receipt by post."),
    *acts("mail_receipt", "sent", id="B7"),
]
