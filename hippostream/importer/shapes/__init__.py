"""The kinds of row that are understood. The first shape that takes a row reads it."""

from functools import partial

from hippostream.importer.shape import RowShape
from hippostream.importer.shapes.actions import ACTIONS
from hippostream.importer.shapes.chats import CHAT
from hippostream.importer.shapes.documents import DOCUMENT
from hippostream.importer.shapes.solutions import PROGRAMMING_TASK, SOLVED_PROBLEM
from hippostream.runs.formats import FORMATS, read_parts
from hippostream.runs.formats.format import Format
from hippostream.runs.values import Fields


def _read_log(log: Format, row: Fields) -> Fields | None:
    event = log.unpack(row)
    return event and event | {"messages": read_parts(event["messages"])}


_LOGS = (RowShape(log.name, log.holds_run, partial(_read_log, log)) for log in FORMATS)
SHAPES = (*_LOGS, ACTIONS, CHAT, PROGRAMMING_TASK, SOLVED_PROBLEM, DOCUMENT)
