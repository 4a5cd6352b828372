"""Where a run got its values, and which of its words are therefore somebody's data."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from hippostream.privacy.vocabulary import (
    PLAIN_WORDS,
    identifies_a_person,
    is_few_valued,
    is_personal,
    name_words,
    words_in,
)

USER, INSTRUCTIONS = "the user", "the instructions"

_FIELD = re.compile(r"[a-z][A-Za-z_]{0,30}")
_BEFORE_A_NAME = re.compile(r"\b([A-Za-z]+):? (?=([A-Z][a-z].{0,200}))")
_SHORTEST_TELLING = 3
_MOST_LEAVES = _LONGEST_ERROR = 2000


class _Origin(NamedTuple):
    step: int
    label: str


class Origins:
    def __init__(self, instructions: str = "") -> None:
        self._instructed = set(words_in(instructions)) - PLAIN_WORDS
        self._texts = [(instructions.casefold(), _Origin(-1, INSTRUCTIONS))]
        self._values: dict[str, _Origin] = {}
        self._private: set[str] = set()
        self._personal: set[str] = set()
        self._of_tools: set[str] = set()

    def hear(self, text: str, step: int) -> None:
        self._texts.append((text.casefold(), _Origin(step, USER)))
        self._private.update(words_in(text))

    def see(self, tool: str, record: Any, step: int) -> None:
        """Takes in a result that is data. Its keys are the tool's words, and its values are not."""
        for outer, its in groupby(leaves(record), itemgetter(0)):
            origin = _Origin(step + 1, f"{tool}: {outer}" if _FIELD.fullmatch(outer) else tool)
            self.name(outer)  # a key further in may be data, as in doses by drug
            for _, key, value in dict.fromkeys(its):
                self._values.setdefault(value.casefold(), origin)
                self.take(key, value)
                if is_few_valued(key, value):
                    self._of_tools.update(words_in(value))

    def see_error(self, text: str) -> None:
        """From "patient Okoro" on, an error's line is about that person."""
        for noun, rest in _BEFORE_A_NAME.findall(text[:_LONGEST_ERROR]):
            if identifies_a_person(noun):
                self._personal.update(words_in(rest))

    def take(self, field: str, value: str) -> None:
        """Takes in a value of a record, an argument or a query."""
        if not is_few_valued(field, value):
            (self._personal if is_personal(field) else self._private).update(words_in(value))

    def name(self, name: str) -> None:
        """Takes in the name of a tool, an argument or a field."""
        if _FIELD.fullmatch(name):
            self._of_tools.update(name_words(name))

    def of(self, value: str, step: int) -> str:
        """Returns who first gave the value before this step, or an empty text."""
        if len(value := value.casefold()) < _SHORTEST_TELLING:
            return ""
        found = [origin for text, origin in self._texts if value in text]
        found += [self._values[value]] if value in self._values else []
        return first.label if found and (first := min(found)).step <= step else ""

    def is_private(self, value: str) -> bool:
        """Whether some word of it came from a person, a record or the system prompt."""
        return bool(self.private_words(value)) or not self._instructed.isdisjoint(words_in(value))

    def private_words(self, text: str) -> frozenset[str]:
        """Of an error's wording. A system prompt has too many words to count for that."""
        return frozenset(filter(self._is_private_word, words_in(text)))

    def _is_private_word(self, word: str) -> bool:
        if word in PLAIN_WORDS:
            return False
        if not word.isascii():  # a script without spaces has no words to look up
            return word in self._personal or any(word in text for text, _ in self._texts)
        is_given = word in self._private and word not in self._of_tools
        return len(word) >= _SHORTEST_TELLING and (is_given or word in self._personal)


def leaves(record: Any) -> Iterator[tuple[str, str, str]]:
    """Yields each value of some JSON as text, after its outermost key and its own."""
    unread = [("", "", record)]
    for _ in range(_MOST_LEAVES):
        if not unread:
            return
        outer, key, value = unread.pop()
        if isinstance(value, dict):
            unread += [(outer or name, name, inner) for name, inner in value.items()]
        elif isinstance(value, list):
            unread += [(outer, key, each) for each in value]
        elif value is not None:
            yield outer, key, str(value)
