"""The words and codes by which a text is found, where a vector cannot tell it from its like."""

import re
import unicodedata
from collections.abc import Set as AbstractSet
from itertools import pairwise

import regex

from hippostream.text.entities import FUNCTION_WORDS
from hippostream.text.words import UNSPACED

SMALL_WORDS = FUNCTION_WORDS | frozenset(
    """
    my me mine your yours us him them am do done can could will would shall should may might must
    please hi hello thanks any no yes so into about out up than much s t d m ll re ve
    """.split()
)
"""They say nothing of what a text is about. `FUNCTION_WORDS` is fixed by stored passages' ids."""

_PARTS_OF_NAMES = frozenset(
    """
    city town village county state river lake island mountain park street road station school
    college university church company club party house king queen saint north south east west new
    national live
    """.split()
)
_LONGEST = 64
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_SPACED_WORD = regex.compile(rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+", regex.VERSION1)
_UNSPACED_PAIR = regex.compile(rf"[{UNSPACED}]{{2}}")
_ESCAPE = re.compile(r"\\[nrt]")
_JOINT = re.compile(r"[-_.@\u2010-\u2013]+")
_TOKEN = re.compile(rf"[A-Za-z0-9]++(?:{_JOINT.pattern}[A-Za-z0-9]+)*")
_CODE = re.compile(
    r"""
      [A-Za-z]\W?\d | \d[A-Z] | \d[a-z]+\d   # letters with digits, but not 10km or 3rd
    | (?<![\d.])(?!\d+000\b)\d{5}            # a long number that is not round
    | \d[-.]\d+[-.]\d | \d{3}-\d{3}          # a date, a version, or a number in groups
    | [_@] | \w\w\.(?:[a-z]|[A-Z]{3}\Z)     # an identifier, an address or a file's name
    | \A[-A-Z]{6,}\Z
    """,
    re.VERBOSE,
)
_SHORTEST_CODE = 4
_NUMBER_IN_A_CODE = re.compile(r"\d{4,}")


def keywords_in(text: str) -> set[str]:
    """Its words, its codes, and in a script without spaces each two characters in a row."""
    readings = _both_readings(text)
    return _words(readings) | _code_keywords(readings)


def code_keywords_in(text: str) -> set[str]:
    """Its codes, and those of their parts that may be asked for alone."""
    return _code_keywords(_both_readings(text))


def codes_in(text: str) -> set[str]:
    """Such as OPS-41500 or setup.cfg, as keywords: in lower case, and without what joins them."""
    return {_JOINT.sub("", code.lower()) for code in _codes(_plain(text))}


def words_beside_codes(text: str) -> set[str]:
    return _words(without_codes(text))


def without_codes(text: str, only_of: str | None = None) -> str:
    """Without all of them, or without those that another text holds too."""
    text = _plain(text)
    if not (codes := {code for code in _codes(text) if only_of is None or code in only_of}):
        return text
    return _TOKEN.sub(lambda token: "#" if token[0] in codes else token[0], text)


def held_by(text: str, keywords: AbstractSet[str]) -> set[str]:
    """Those of `keywords_in` a text that are among these. Most need no search for its codes."""
    readings = _both_readings(text)
    held = _words(readings) & keywords
    letters = squeezed(text)
    if any(keyword in letters for keyword in keywords - held):
        held |= _code_keywords(readings) & keywords
    return held


def squeezed(text: str) -> str:
    """Each of a text's keywords is somewhere in this."""
    return _JOINT.sub("", unicodedata.normalize("NFKC", text).casefold())


def may_be_a_name(key: str) -> bool:
    """Words like "My" and "City" are often capitalised, and alone they name nothing."""
    return key not in SMALL_WORDS and key not in _PARTS_OF_NAMES


def _plain(text: str) -> str:
    """JSON's escapes would glue a letter to the word that follows."""
    return _ESCAPE.sub(" ", unicodedata.normalize("NFKC", text))


def _both_readings(text: str) -> str:
    """In a path of Windows, what looks like an escape is none. Nothing comes twice."""
    readings = f"{_plain(text)} {text}" if "\\" in text else _plain(text)
    return " ".join(set(readings.split()))


def _words(text: str) -> set[str]:
    folded = text.casefold()
    if folded.isascii():
        words = _ASCII_WORD.findall(folded)
    else:
        words = _SPACED_WORD.findall(folded) + _UNSPACED_PAIR.findall(folded, overlapped=True)
    return {word for word in set(words) - SMALL_WORDS if len(word) <= _LONGEST}


def _code_keywords(text: str) -> set[str]:
    found: set[str] = set()
    for code in _codes(text):
        parts = _JOINT.split(code.lower())
        found.update(["".join(parts), *map("".join, pairwise(parts))])
        found.update(_NUMBER_IN_A_CODE.findall(code))
    return found


def _codes(text: str) -> list[str]:
    return [
        token
        for token in set(_TOKEN.findall(text))
        if _SHORTEST_CODE <= len(token) <= _LONGEST
        and (token.isupper() or not token.isalpha())  # most are plain words, and need no search
        and _CODE.search(token)
    ]
