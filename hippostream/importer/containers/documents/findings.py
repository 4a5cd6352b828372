"""What the reader of a document reports."""

from typing import NamedTuple

from hippostream.importer.rows import FileRow


class Container(NamedTuple):
    name: str


class Markdown(NamedTuple):
    text: str
    title: str | None = None
    """For a text that has no heading to serve as one."""


class Omission(NamedTuple):
    warning: str


Finding = Container | Markdown | Omission | FileRow
