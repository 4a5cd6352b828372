"""Fields that an event does not have. They are accepted, as a later client may add some."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from hippostream.schemas.limits import MAX_NAME_LENGTH

_MOST_NAMED, _LONGEST_NAME = 20, 100


@dataclass(frozen=True)
class UnknownFields:
    """Two events that differ only in these are equal."""

    given: Mapping[str, Any] = field(default_factory=dict, compare=False)
    taken_for_subject: str | None = field(default=None, compare=False)
    """The one that was read as `data_subject`, so that its person can be forgotten."""

    @property
    def warnings(self) -> list[str]:
        taken = self.taken_for_subject
        ignored = [repr(name[:_LONGEST_NAME]) for name in self.given if name != taken]
        warnings = [f"the field {taken!r} is not known, and was read as data_subject"] * bool(taken)
        named = ", ".join(ignored[:_MOST_NAMED])
        return warnings + [f"fields that are not known were ignored: {named}"] * bool(ignored)

    def misspelling(self, *meant: str) -> str | None:
        """The first that holds a name, and differs from one of these by a letter at most."""
        names = (name for name, value in self.given.items() if _is_a_name(value))
        return next((name for name in names if any(_is_close(name, each) for each in meant)), None)


def _is_a_name(value: object) -> bool:
    text = str(value) if type(value) in (str, int) else ""
    return bool(text.strip()) and len(text) <= MAX_NAME_LENGTH


def _is_close(given: str, meant: str) -> bool:
    """Case and punctuation do not count."""
    ours, theirs = (re.sub(r"[\W_]", "", name[:_LONGEST_NAME].lower()) for name in (meant, given))
    if abs(len(ours) - len(theirs)) > 1:
        return False
    shared = sum(block.size for block in SequenceMatcher(None, ours, theirs).get_matching_blocks())
    return shared >= max(len(ours), len(theirs)) - 1
