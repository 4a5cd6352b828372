"""Shortens a text for an embedder, which spends as long on a brace as on a word."""

import re
from itertools import islice

import regex

from hippostream.text.words import normalise

CALCULATOR_MARK = re.compile(r"<<[-+*/().,\d\s]*+=[-+/.,\de\s]*+>>")
"""It repeats the sum that stands before it, as in `3 * 4 = <<3*4=12>>12`."""

# Brackets and a formula's dollar signs stay, since steps are found less well without them.
_MARKUP = re.compile(
    CALCULATOR_MARK.pattern
    + r"""
    | \[asy\](?>(?:(?!\[/?asy\]).)*)\[/asy\]        # the code of a drawing
    | \\(?:begin|end)\{[\w*]{1,30}\} | \\[\[\]()]    # LaTeX that only lays a formula out
    | \\(?:left|right|boxed|displaystyle|q?quad|text\w*|math\w+)\b
    | [\\{}"`&]
    | ([^\w\s])\1{2,}                               # a rule, or the marks of a heading
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\[nrt]")
_WORD = regex.compile(r"[\p{L}\p{M}]{2,}")
_PIECE = regex.compile(r"[\p{L}\p{M}]+|\d+|\S")
_READ_FOR_A_WORD, _KEPT_FOR_A_WORD = 40, 10  # characters; some scripts have no spaces


def without_markup(text: str) -> str:
    """Words, numbers, operators and punctuation stay. So does a text that has nothing else."""
    return normalise(_MARKUP.sub(" ", text)) or normalise(text)


def thinned(text: str, whole_pieces: int) -> str:
    """After so many words, numbers and signs, only the words that are new stay."""
    text = without_markup(text)
    if not (later := next(islice(_PIECE.finditer(text), whole_pieces, None), None)):
        return text
    start, rest = text[: later.start()], text[later.start() :]
    known = set(_words(start))
    return " ".join([start.rstrip(), *dict.fromkeys(w for w in _words(rest) if w not in known)])


def first_words(text: str, count: int) -> str:
    """Numbers and signs are left out, so texts that differ only in those give the same words."""
    words = dict.fromkeys(_words(text[: count * _READ_FOR_A_WORD]))
    return " ".join(list(words)[:count])[: count * _KEPT_FOR_A_WORD]


def last_words(text: str, count: int) -> str:
    """Like `first_words`, from the other end."""
    words = _words(text[-count * _READ_FOR_A_WORD :])
    return " ".join(words[-count:])[-count * _KEPT_FOR_A_WORD :]


def _words(text: str) -> list[str]:
    return _WORD.findall(normalise(_ESCAPE.sub(" ", text)).lower())
