"""Where a run got its values, and which of its words are somebody's data."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from hippostream.runs.values import as_text, parsed
from hippostream.text.calls.vocabulary import (
    WORD,
    Holds,
    holds,
    is_english,
    may_be_a_name,
    name_words,
)

USER = "the user"

_CAPITALISED = re.compile(r"(?<=[^\s.!?:][ \t])[^\W\d_a-z][^\W\d_A-Z]+")
_INTRODUCED = re.compile(
    r"\b(?:(?P<surely>(?:name|password|passphrase|pin|login|username|handle)(?: is|:))"
    r"|named|i am|i'm|user|customer)"
    r" ([^\W\d_]{2,})(?: ([^\W\d_]{2,}))?",
    re.IGNORECASE,
)
_FIELD = re.compile(r"[a-z][A-Za-z_]{0,30}")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")


@dataclass
class _Told:
    by: str
    text: str

    @cached_property
    def folded(self) -> str:
        return _THOUSANDS.sub("", self.text.casefold()) if self.by == USER else self.text.casefold()

    @cached_property
    def fields(self) -> dict[str, str]:
        """Of a result that is an object. A key may be somebody's name too, and is then left out."""
        fields = None if self.by == USER else parsed(self.text)
        return {
            key: as_text(inner).casefold()
            for key, inner in (fields.items() if isinstance(fields, dict) else ())
            if _FIELD.fullmatch(key) and not any(map(may_be_a_name, name_words(key)))
        }

    def label_of(self, value: str) -> str:
        holders = (key for key, inner in self.fields.items() if _stands_in(value, inner))
        return next((f"{self.by}: {key}" for key in holders), self.by)


@dataclass
class Origins:
    _said: list[_Told] = field(default_factory=list)
    _results: list[_Told] = field(default_factory=list)
    _personal: dict[str, str | None] = field(default_factory=dict)

    def hear(self, text: str) -> None:
        self._said.append(_Told(USER, text))
        self.note(filter(may_be_a_name, _CAPITALISED.findall(text)), USER)
        for surely, *words in _INTRODUCED.findall(text):
            self.note([*words[: bool(surely)], *filter(may_be_a_name, words)], USER)

    def see(self, tool: str, result: str) -> None:
        self._results.append(_Told(tool, result))
        personal = leaves(parsed(result), holding=Holds.PERSON)
        # A lone word under `name` is as often a table's or a column's.
        values = {value for key, value in personal if key != "name" or " " in value}
        words = set(WORD.findall(" ".join(values)))
        unknown = (word for word in words if not self.is_personal(word))
        self.note([*values, *filter(may_be_a_name, unknown)], tool)

    def note(self, personal: Iterable[str], origin: str | None) -> None:
        for word in personal:
            self._personal.setdefault(word.casefold(), origin)

    def is_personal(self, word: str) -> bool:
        """The run has shown it to be somebody's: as a name, or in a field that holds such data."""
        return word.casefold() in self._personal

    def is_particular(self, word: str) -> bool:
        """That, or it is no English and the user brought it in, as with a company or a drug."""
        return self.is_personal(word) or (not is_english(word) and self.is_users(word))

    def of(self, value: str) -> str | None:
        """The user, or else the first result that holds the value."""
        value = value.casefold().strip()
        if self.is_users(value):
            return USER
        holders = (told for told in self._results if _stands_in(value, told.folded))
        return next((told.label_of(value) for told in holders), self._personal.get(value))

    def is_users(self, value: str) -> bool:
        return any(_stands_in(value.casefold(), told.folded) for told in self._said)


def leaves(value: Any, key: str = "", holding: Holds | None = None) -> list[tuple[str, str]]:
    """Every value of some JSON as text, with its key; or only those whose keys hold one thing.

    It sees every result of a run at each moment, for which a recursive generator is too slow.
    """
    found, unread = [], [(key, value)]
    while unread:
        key, value = unread.pop()
        if isinstance(value, dict):
            unread += value.items()
        elif isinstance(value, list):
            unread += [(key, each) for each in value]
        elif value is not None and (holding is None or holds(key) is holding):
            found.append((key, as_text(value)))
    return found[::-1]


def _stands_in(value: str, text: str) -> bool:
    """Not as a part of a longer word. Scripts without spaces have no such edges."""
    start = text.find(value) if value else -1
    while start >= 0:
        edges = text[start - 1 : start] + text[start + len(value) : start + len(value) + 1]
        if not any(edge.isascii() and edge.isalnum() for edge in edges):
            return True
        start = text.find(value, start + 1)
    return False
