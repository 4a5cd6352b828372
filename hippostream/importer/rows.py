"""A file's rows, whatever holds them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from hippostream.errors import Refusal
from hippostream.runs.values import Fields, plain_name

Recognises = Callable[[Collection[str]], bool]
"""Whether a row with these fields, by their plain names, can be read."""

# More than an event may weigh: a row has fields that are not published, and results that are cut.
LONGEST_ROW = 16_000_000
# Likewise. OTLP takes four levels for each one of a value.
DEEPEST_ROW = 128


@dataclass(frozen=True)
class FileRow:
    line: int
    content: Fields | Refusal
    array: int | None = None
    """Tells apart the arrays of one file, each of which may be a conversation."""
    is_among_parts: bool = False
    """Whether other rows of its file are single messages, spans or lines of a log."""
    log: str | None = None
    """The kind of session that it was joined from."""
    first_part: Fields | None = None
    """It is the session's first line, from which `--map` can take a label."""


def too_long() -> Refusal:
    return Refusal("too_large", f"the row is over the limit of {LONGEST_ROW:,} characters")


def with_plain_names(fields: Mapping[str, Any]) -> Fields:
    """Gives the fields plain names, and drops the empty ones. A blank tenant is kept."""
    plain: Fields = {}
    for name, value in fields.items():
        key = plain_name(name)
        is_blank = isinstance(value, str) and not (value if key == "tenant" else value.strip())
        if is_blank or value in (None, [], {}):
            continue
        if key in plain and plain[key] != value and key != "id":
            raise Refusal("ambiguous", f"two fields are named {key}, but for spelling")
        if key not in plain or name == key:
            plain[key] = value
    return plain


def names_of(row: Fields) -> str:
    """Lists a row's names for an error's message."""
    return ", ".join(row)[:300].encode(errors="replace").decode() or "nothing"
