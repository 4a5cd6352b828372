"""Tells the same kind of problem from the same topic, and a passage that bears on a question.

An embedder hears what a problem is about. A model that is shown an example copies its method, which
is only right if the problem is put in the same way, with other names and numbers.
"""

import re
from difflib import SequenceMatcher
from itertools import takewhile

from hippostream.text.entities import FUNCTION_WORDS
from hippostream.text.words import located_words

_ALIGNED = 0.6
_ALIGNED_DESPITE_OTHER_NUMBERS = 0.8  # more or fewer numbers mostly call for another calculation
_WORDS_AT_EACH_END = 100  # aligning takes time by the square of the length
_NUMBERS = re.compile(r"\d+(?:(?:[.:]|, ?)\d+)*")
_A_NUMBER = "0"
_CHOICE = re.compile(r"\s*\(?[A-J][.)]\s")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+")

_IDENTIFIER = re.compile(r"(?<![\w-])[A-Za-z]+(?:[-_.]?\d{3,}|_[A-Za-z\d]{2,})(?:[-_]?[A-Za-z\d])*")
_SHARE_OF_TERMS = 2 / 3
_SHORTEST_TERM = 4


def is_same_kind(problem: str, other: str) -> bool:
    ours, theirs = map(_wording, _without_boilerplate(problem, other))
    as_many_numbers = ours.count(_A_NUMBER) == theirs.count(_A_NUMBER)
    least = _ALIGNED if as_many_numbers else _ALIGNED_DESPITE_OTHER_NUMBERS
    alignment = SequenceMatcher(None, ours, theirs, autojunk=False)
    return alignment.quick_ratio() >= least and alignment.ratio() >= least


def holds_what_is_asked(passage: str, question: str) -> bool:
    """By its letters, since an embedder makes little of a code such as PAY-4021 or a rare name."""
    if _identifiers(question) & _identifiers(passage):
        return True
    asked = _terms(question)
    return bool(asked) and len(asked & _terms(passage)) >= _SHARE_OF_TERMS * len(asked)


def _without_boilerplate(*problems: str) -> list[str]:
    """Lists of choices, and the lines and opening sentences that both have, fit any problem."""
    lines = [[line for line in each.split("\n") if not _CHOICE.match(line)] for each in problems]
    shared = set.intersection(*map(set, lines))
    own = (" ".join(line for line in each if line not in shared) for each in lines)
    sentences = [_SENTENCE_BREAK.split(each) for each in own]
    pairs = zip(*(each[:-1] for each in sentences), strict=False)
    opening = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    remains = [" ".join(each[opening:]) for each in sentences]
    return remains if all(map(str.strip, remains)) else list(problems)


def _wording(problem: str) -> list[str]:
    words = [word.key for word in located_words(_NUMBERS.sub(f" {_A_NUMBER} ", problem))]
    del words[_WORDS_AT_EACH_END:-_WORDS_AT_EACH_END]
    return words


def _identifiers(text: str) -> set[str]:
    return {identifier.casefold() for identifier in _IDENTIFIER.findall(text)}


def _terms(text: str) -> set[str]:
    return {w.key for w in located_words(text) if len(w.key) >= _SHORTEST_TERM} - FUNCTION_WORDS
