"""What every reader of a kind of row is."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from hippostream.runs.values import Fields


class RowShape(NamedTuple):
    name: str
    matches: Callable[[Collection[str]], bool]
    """It is given the plain names of a row's fields, so that it can tell a table's header too."""
    read: Callable[[Fields], Fields | None]
    """Takes what it uses out of the row, and returns an event's fields. None to pass the row on."""


def listed(names: str) -> tuple[str, ...]:
    return tuple(names.split())


def text_of(value: Any) -> Any:
    """A number where text was expected is its digits. What is neither is left to be refused."""
    return str(value) if type(value) in (int, float, bool) else value
