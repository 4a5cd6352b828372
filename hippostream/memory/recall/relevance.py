"""How far an item bears on a query, on one scale for every query, corpus and kind of item."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from hippostream.memory.model.generation import Generation
from hippostream.text.keywords import codes_in, held_by, words_beside_codes
from hippostream.text.languages import language_of

RELATED = 0.3
"""The relevance below which an item has nothing to do with the query."""

NEARLY_RELATED = 0.2
"""The relevance that a loose paraphrase still reaches, but also the nearest of many other texts."""

_AT_EACH_END = 1024  # characters of a long query, whose keywords are looked up
_CODE_WEIGHT = 4
_IMAGINED_TEXTS = 10  # in a small memory, a word that all its texts hold may yet be rare
_NAME = re.compile(r"(?<=[^.!?\s] )[A-Z]\w+")

# Fitted so that the best item for an unrelated question stays below `RELATED`.
_UNRELATED, _PER_COSINE, _PER_SHARE = -0.16, 0.8, 0.36
_BY_KEYWORDS_ALONE = 0.7


@dataclass(frozen=True)
class QueryKeywords:
    """Holds a query's keywords, each with its share of the query."""

    shares: dict[str, float]
    """A rarer keyword has a greater share of the query. One that nothing holds is the rarest."""
    codes: frozenset[str]
    names: frozenset[str]
    is_unread: bool
    """To an embedder that cannot read its language, all texts in that language are alike."""
    _held: dict[str, frozenset[str]] = field(default_factory=dict, compare=False)

    @classmethod
    def read(cls, text: str, generation: Generation) -> Self:
        """With equal shares, until it is `weighed`."""
        if len(text) > 2 * _AT_EACH_END:
            text = f"{text[:_AT_EACH_END]}\n{text[-_AT_EACH_END:]}"
        words, codes = words_beside_codes(text), frozenset(codes_in(text))
        names = frozenset(name.casefold() for name in _NAME.findall(text)) & words
        is_unread = generation.warning_about(language_of(text)) is not None
        return cls(dict.fromkeys(sorted(words | codes), 1), codes, names, is_unread)

    def weighed(self, holders: Mapping[str, int], texts: int) -> Self:
        """`holders` says how many of all the texts hold each keyword."""
        weights = {
            keyword: math.log((max(texts, count) + _IMAGINED_TEXTS) / (count + 0.5))
            * (_CODE_WEIGHT if keyword in self.codes else 1)
            for keyword, count in holders.items()
        }
        total = sum(weights.values())
        return replace(self, shares={keyword: w / total for keyword, w in weights.items()})

    def held_by(self, text: str) -> frozenset[str]:
        """The steps of one source ask about the same problem, so each answer is kept."""
        if text not in self._held:
            self._held[text] = frozenset(held_by(text, self.shares.keys()))
        return self._held[text]

    def share(self, held: Collection[str]) -> float:
        return sum(share for keyword, share in self.shares.items() if keyword in held)

    def distinctive(self, held: Collection[str]) -> frozenset[str]:
        return frozenset(keyword for keyword in self.codes | self.names if keyword in held)

    def relevance(self, cosine: float, held: Collection[str]) -> float:
        """An embedder takes a code for its neighbour, so one that is not held counts against."""
        share, missed = self.share(held), self.share({c for c in self.codes if c not in held})
        cosine *= min(2 * share, 1) if self.is_unread else 1
        fit = _UNRELATED + _PER_COSINE * cosine + _PER_SHARE * share
        # An item that holds nearly every word, or the code, is related whatever its vector says.
        by_letters = max(share**8, self.share(self.codes.intersection(held)))
        fit = _clipped(fit * (1 - missed / 2))
        return fit + (1 - fit) * _BY_KEYWORDS_ALONE * by_letters


def relevance_of(cosine: float) -> float:
    """Where no keywords are compared. Like texts share words about as far as they are alike."""
    return _clipped(_UNRELATED + _PER_COSINE * cosine + _PER_SHARE * max(cosine, 0) ** 2)


def _clipped(relevance: float) -> float:
    return min(max(relevance, 0), 1)
