"""Words in any script, and the one spelling under which the graph knows a phrase."""

import unicodedata
from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

import regex

T = TypeVar("T")

# These scripts put no spaces between words, so each character counts as one.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"(?P<unspaced>[{UNSPACED}]\p{{M}}*)"
    rf"|(?P<spaced>[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+(?:\+\+|#(?!\w))?)(?:['’]s\b)?",
    regex.VERSION1,
)
_LONGEST_WORD = 64


class Word(NamedTuple):
    text: str
    key: str
    start: int
    end: int
    unspaced: bool


def located_words(text: str) -> list[Word]:
    """A possessive 's is no part of a word's key. Accents are."""
    return list(_each_word(text))


def key_of(phrase: str | list[Word]) -> str:
    """The same for every letter case, punctuation and Unicode form of a phrase."""
    if not isinstance(phrase, str):
        return " ".join(word.key for word in phrase)
    return " ".join([_fold(unspaced or spaced) for unspaced, spaced in _WORD.findall(phrase)])


def spelling_in(text: str, key: str) -> str | None:
    """How a text writes the phrase with this key."""
    wanted = key.split(" ")
    folded = (normal := unicodedata.normalize("NFKC", text)).casefold()
    if not all(word in folded for word in wanted):  # far cheaper than finding its words
        return None
    if normal == text and len(folded) == len(text):  # then each character has kept its place
        start = text.rfind(" ", 0, folded.find(wanted[0])) + 1
        text = text[start : text.find(" ", folded.rfind(wanted[-1])) + 1 or None]
    last: deque[Word] = deque(maxlen=len(wanted))
    for word in _each_word(text):
        last.append(word)
        if word.key == wanted[-1] and [each.key for each in last] == wanted:
            return text[last[0].start : word.start] + word.text
    return None


def normalise(text: str) -> str:
    """For ids and vectors only: every source keeps its own text as it was sent."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def by_word(table: Mapping[T, str]) -> dict[str, T]:
    """Turns a table that lists the words for each meaning into the meaning of each word."""
    return {word: meaning for meaning, words in table.items() for word in words.split()}


def _each_word(text: str) -> Iterator[Word]:
    for m in _WORD.finditer(text):
        yield Word(
            word := m["unspaced"] or m["spaced"], _fold(word), *m.span(), bool(m["unspaced"])
        )


def _fold(word: str) -> str:
    word = word[:_LONGEST_WORD]
    return word.lower() if word.isascii() else unicodedata.normalize("NFKC", word).casefold()
