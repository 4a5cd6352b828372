"""Reads what a person has pasted as a run so far, in any form that `import` reads from JSON."""

import re
from contextlib import suppress
from io import StringIO

from hippostream.errors import Refusal
from hippostream.importer.containers.json_rows import JsonRows
from hippostream.importer.rows import names_of, with_plain_names
from hippostream.importer.shapes import SHAPES
from hippostream.runs.formats import has_role
from hippostream.runs.values import Fields

# "[URGENT] cancel my order" and "{name} is missing" open with a bracket too.
_JSON = re.compile(r"""\s*(?:\[[\s\[]*(?:\{|\]?\s*$)|\{\s*(?:["'}]|\w+\s*:|$))""")
_FENCED = re.compile(r"^[ \t]*(```|~~~)[`~]*+[\w ]*+\s*+(.*?)(?:\1[`~]*+[ \t]*$|\Z)", re.M | re.S)


def run_in(text: str) -> Fields | None:
    """Returns its `messages`, `tools` and `scope`, or None if the text is a user's request."""
    if _JSON.match(text):
        return _read(text)
    if (fenced := _FENCED.search(text)) and _JSON.match(fenced[2]):
        if fenced[0].strip() == text.strip():
            return _read(fenced[2])
        with suppress(Refusal):  # a request may quote JSON of its own
            return _read(fenced[2])
    return None


def _read(text: str) -> Fields:
    rows: list[Fields] = []
    for row in JsonRows(StringIO(text, newline=None), lambda _: False, lambda _: None):
        if isinstance(row.content, Refusal):
            raise row.content
        rows.append(dict(row.content))
    if len(rows) == 1:
        fields = with_plain_names(rows[0])
        events = (shape.read(fields) for shape in SHAPES if shape.matches(fields))
        if (event := next(filter(None, events), {})).get("messages"):
            return {"scope": fields.get("scope")} | event
    if any(map(has_role, rows)):
        return {"messages": rows}
    found = f"; its first object has {names_of(rows[0])}" if rows else ""
    raise Refusal("invalid_event", f"the JSON must hold the messages of one run{found}")
