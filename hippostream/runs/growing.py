"""Reads a run that comes again and again, each time longer, without beginning anew."""

from collections.abc import Sequence
from itertools import starmap

from hippostream.runs.messages import parts_by_message, stands_alone
from hippostream.runs.traces.fields import Fields
from hippostream.runs.turns import Turns


class GrowingRun:
    def __init__(self) -> None:
        self._messages: Sequence[Fields] = ()
        self._turns: Turns | None = None

    def turns(self, messages: Sequence[Fields], failure_pattern: str | None) -> Turns | None:
        """As `Turns` reads them. None for a transcript that can only be read as a whole."""
        known, turns = self._messages, self._turns
        self._messages, self._turns = (), None  # so that a refusal leaves nothing half read
        pairs, new = zip(known, messages, strict=False), messages[len(known) :]
        changed = [(was, now) for was, now in pairs if was is not now and was != now]
        if not all(map(stands_alone, [*(now for _, now in changed), *new])):
            return None
        goes_on = len(messages) >= len(known) and all(starmap(_read_alike, changed))
        if turns and goes_on and turns.failure_pattern == failure_pattern:
            turns.take(new)
        else:
            turns = Turns(messages, failure_pattern)
        self._messages, self._turns = messages, turns
        return turns


def _read_alike(one: Fields, other: Fields) -> bool:
    """A client may change what is not read, as when it moves the mark for a prompt cache."""
    return [*parts_by_message([one])] == [*parts_by_message([other])]
