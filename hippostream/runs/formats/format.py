"""What a format is. Each has one file here, and one line in `FORMATS`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from hippostream.runs.parts import Part
from hippostream.runs.values import Fields

Read = Iterable[Part | Fields]
"""The parts of a transcript. A record that is in another format is passed on as it is."""


class LogLine(NamedTuple):
    """A line of a log, and the session that it belongs to."""

    session: object
    run_id: str | None
    fields: Fields | None
    """It is None for a line that only keeps the books."""


class Format(NamedTuple):
    name: str
    claims: Callable[[Fields], bool]
    """Whether this one record shows that its transcript is in the format."""
    read: Callable[[Sequence[Fields]], Read]
    stands_alone: Callable[[Fields], bool] = lambda _: False
    """Whether a record is read alike in any transcript, so that one can be read as it grows."""
    goes_by_replies: bool = False
    """Whether the reading of a record depends on no other before the model's last reply."""
    holds_run: Callable[[Collection[str]], bool] = lambda _: False
    """Whether a file's row with these plainly named fields may hold a whole run."""
    unpack: Callable[[Fields], Fields | None] = lambda _: None
    """Takes the fields of a trajectory out of such a row, or returns None if it has none."""
    inner_runs: Callable[[Fields], Iterable[Fields]] = lambda _: ()
    """Gives a row of its own to each subagent's run that lies within a file's row."""
    sessions: Callable[[], Callable[[Fields], LogLine | None]] | None = None
    """For a log of one record to a line, it makes what sorts a file's lines into sessions."""
    folder: str | None = None
    """The name of a folder that is one session, with a file for each record."""
