"""Finds the terms that a problem leaves open, and the past step that knows a value for one.

A problem may say "with the rush fee" and not what that is. A model then makes a value up, and is
sure of it, so no signal fires. A solution that used a number which its own problem did not give
knew that number from elsewhere, and so its step is of use in any kind of problem.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from hippostream.memory.recall.steps.match import Match
from hippostream.text.keywords import SMALL_WORDS
from hippostream.text.words import Word, by_word, key_of, located_words

_MOST_TERMS = 32
_LONGEST_PROBLEM = 4000  # characters at its end, where the question is
_NUMBER = re.compile(r"(?P<result>= ?[$€£]?)?(?P<digits>\d{1,15}(?:,\d{3})*(?:\.\d+)?|\.\d+)")
_SPELLED = by_word(
    {
        1: "one first each every per",
        2: "two second half halves twice double doubles doubled both pair",
        3: "three third thirds thrice triple triples tripled",
        4: "four fourth fourths quarter quarters",
        5: "five fifth fifths",
        6: "six sixth",
        7: "seven week weeks",
        8: "eight eighth",
        9: "nine",
        10: "ten tenth",
        11: "eleven",
        12: "twelve dozen dozens year years",
        60: "sixty hour hours minute minutes",
        100: "hundred percent percentage",
    }
)
"""The numbers that anybody reads in a word."""
_VALUE_BEFORE = re.compile(r"\d%?[ -](?:[^\W\d]+ )?\Z")
_VALUE_AFTER = re.compile(r"(?:[ :=(]+[^\W\d]+){0,3}?[ :=($€£]+\d")
_LINK = re.compile(
    r"[:=(]|\b(?:is|was|are|were|of|at|costs?|equals|means|adds|takes|(?:come|amount)s to)\b"
)
_NEAR = 40  # characters


def open_terms(problem: str) -> list[str]:
    """Each two words in a row that say something, unless the problem puts a number to them."""
    problem = problem[-_LONGEST_PROBLEM:]
    terms, valued = dict.fromkeys(map(key_of, _pairs(problem))), _valued(problem)
    return [term for term in terms if term not in valued][-_MOST_TERMS:]


def knowing(term: str, steps: Sequence[Match]) -> Match | None:
    """Of the steps that name a term, the first to know its value, if most sources bear it out."""
    for step in steps:
        if _defines(step, term) and (values := _known(step)):
            agreeing = {each.source_id for each in steps if values & _operands(each.text)}
            is_settled = 2 * len(agreeing) > len({each.source_id for each in steps})
            return step if is_settled else None
    return None


def as_rule(step: Match) -> str:
    """The step without the numbers of its own problem, which a model would copy."""
    known = _known(step) | {0, 1}

    def masked(number: re.Match[str]) -> str:
        return number[0] if _value(number) in known else f"{number['result'] or ''}?"

    return _NUMBER.sub(masked, " ".join(step.text.split()))


def _pairs(text: str) -> Iterator[list[Word]]:
    for first, second in pairwise(located_words(text)):
        are_joined = text[first.end : second.start] in ("", " ", "-")
        if are_joined and all(map(_says_something, (first, second))):
            yield [first, second]


def _says_something(word: Word) -> bool:
    return not (word.key in SMALL_WORDS or word.key in _SPELLED or word.key.isdigit())


def _valued(text: str) -> set[str]:
    return {key_of([a, b]) for a, b in _pairs(text) if _has_value(text, a.start, b.end)}


def _has_value(text: str, start: int, end: int) -> bool:
    """As in "a 5% rush fee" and "the rush fee is 5%"."""
    if _VALUE_BEFORE.search(text, max(start - _NEAR, 0), start):
        return True
    after = _VALUE_AFTER.match(text, end, end + _NEAR)
    return bool(after and _LINK.search(after[0]))


def _known(step: Match) -> set[float]:
    """Its numbers that neither its problem gave nor a calculation."""
    before = "\n".join([step.source.problem, *step.source.steps[: step.position]])
    given = {_value(number) for number in _NUMBER.finditer(before)}
    given |= {_SPELLED.get(word.key, 0) for word in located_words(before)}
    if "%" in before or "percent" in before:
        given |= {100, *(value / 100 for value in given)}
    results = {_value(number) for number in _NUMBER.finditer(step.text) if number["result"]}
    return _operands(step.text) - given - results - {0, 1}


def _defines(step: Match, term: str) -> bool:
    return term in _valued(step.text) and term not in _valued(step.source.problem)


def _operands(step: str) -> set[float]:
    return {_value(number) for number in _NUMBER.finditer(step) if not number["result"]}


def _value(number: re.Match[str]) -> float:
    return float(number["digits"].replace(",", ""))
