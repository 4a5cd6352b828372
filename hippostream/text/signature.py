"""What two wordings of a step must agree on before they may share an index entry.

Cosine alone cannot tell: "Tom gives Ann 5 apples" and "Ann gives Tom 5 apples" score 0.98. In
doubt a token counts, since a missed merge costs one vector and a wrong one hides a step.
"""

import re
from functools import lru_cache

from hippostream.text.words import by_word

_TOKEN = re.compile(
    r"""
      \.?\d+(?:[.,:]\d+)*[^\W_]*       # a number, a ratio or a time, and letters glued to it
    | \\?[^\W\d_]+(?:['’][^\W\d_]+|'+(?=\())?  # a word, a LaTeX command or a derivative
    | !=
    | !(?<![^\W\d]{2}!)               # a factorial, and not an exclamation
    | [^\w\s!]
    """,
    re.VERBOSE,
)
_NEGATING_AFFIX = re.compile(r"^(?:un|non|dis|in|im|ir|il)\w{4}|\w{3}less$")
_LONGEST_KEPT = 32  # of the tokens whose marks are cached
_PUNCTUATION = frozenset(".,;:?\"'“”‘’`$。，、")

_SYNONYMS = {
    "+": "plus add adds added adding sum",
    "-": "− minus subtract subtracts subtracted subtracting difference",
    "*": "× · times multiply multiplies multiplied multiplying product",
    "/": "÷ divide divides divided dividing quotient",
    "not": "no never cannot none neither nor nothing nobody without"
    " nicht kein keine nie pas jamais aucun sans nunca non não не нет",
}
_MEANINGS = by_word(_SYNONYMS)
_KEPT = frozenset(
    """
    not zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty
    ninety hundred thousand million billion dozen half third thirds quarter quarters fourth fifth
    sixth seventh eighth ninth tenth twelfth hundredth he him his she her
    twice thrice double doubles doubled triple tripled squared cubed root percent more less fewer
    greater smaller larger bigger higher lower older younger above below before after least most
    minimum maximum min max increase increases increased decrease decreases decreased positive
    negative odd even true false or sin cos tan log ln sqrt
    """.split()
)
# Capitalised only because they open a sentence.
_OPENERS = frozenset(
    """
    a i an the this that these those there it we they you its our their so then
    thus hence therefore now next first finally also and but if since because as in on at for to of
    by with when altogether overall let compute calculate find note
    """.split()
)


def names_in(problem: str) -> frozenset[str]:
    """The problem's names, which count in its steps in any letter case."""
    words = (_stem(token) for token in _TOKEN.findall(problem) if token[0].isupper())
    return frozenset(words) - _OPENERS


def signature(step: str, names: frozenset[str] = frozenset()) -> list[str]:
    """The step's numbers, operators, negations and names, in order."""
    marks = (
        _kept_mark(token) if len(token) <= _LONGEST_KEPT else _mark(token)
        for token in _TOKEN.findall(step)
    )
    return [mark for mark, counts in marks if counts or mark in names]


def _mark(token: str) -> tuple[str, bool]:
    """What stands for a token, and whether that counts even if it is none of the names."""
    if token.lower().endswith(("n't", "n’t")):
        return "not", True
    if token.endswith("'") or (len(token) == 1 and token.isalpha()):
        return token, True  # a variable: R is not r
    word = _stem(token)
    if word in _KEPT:
        return word, True
    if word in _MEANINGS:
        return _MEANINGS[word], True
    if token in _PUNCTUATION or word in _OPENERS:
        return "", False
    # A plain lower-case word is wording. Digits, symbols, capitals, variables and scripts without
    # letter case are not.
    is_plain = token.islower() and word.isalpha()
    return word, not is_plain or bool(_NEGATING_AFFIX.search(word))


_kept_mark = lru_cache(2**14)(_mark)


def _stem(token: str) -> str:
    return token.lower().partition("'")[0].partition("’")[0]
