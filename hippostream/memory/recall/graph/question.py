"""What the graph knows of a question's words."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple, Self

from hippostream.memory.recall.relevance import QueryKeywords
from hippostream.memory.store.graph import Counts, GraphReader
from hippostream.text.entities import LONGEST_NAME, names_in
from hippostream.text.keywords import SMALL_WORDS, codes_in
from hippostream.text.words import Word, key_of, located_words

_WORDS_AT_EACH_END = 64  # of a long text, that are looked up
_MOST_MENTIONS_READ = 2000
_ANOTHER_FORM = 0.8  # of the share
_stem_of = itemgetter(slice(5))


class Phrase(NamedTuple):
    key: str
    start: int
    end: int
    """Both count words."""
    is_capitalised: bool
    is_term: bool
    """One word, or two characters of a script without spaces."""


@dataclass(frozen=True)
class GraphQuestion:
    entities: dict[Phrase, Counts]
    """These are the question's phrases that some passage holds."""
    terms: dict[str, float]
    """Each term's share of the question, by its inverse document frequency."""
    unknown_names: list[str]
    """No passage is about these names, as the question spells them."""
    asked: QueryKeywords

    @classmethod
    async def read(cls, text: str, graph: GraphReader, passages: int) -> Self:
        reach = 16 * _WORDS_AT_EACH_END
        if len(text) > 2 * reach:
            text = f"{text[:reach]}\n{text[-reach:]}"
        words = located_words(text)
        del words[_WORDS_AT_EACH_END:-_WORDS_AT_EACH_END]
        phrases, names = list(_phrases(words)), names_in(text)
        codes = codes_in(text) - {phrase.key for phrase in phrases}
        phrases += [Phrase(code, 0, 0, True, True) for code in sorted(codes)]
        asked = QueryKeywords.read(text, graph.generation)
        keys = {keyword: key_of(keyword) for keyword in asked.shares}
        counts = await graph.counts([*(phrase.key for phrase in phrases), *keys.values()])
        asked = asked.weighed({k: counts[key].passages for k, key in keys.items()}, passages)
        entities = {phrase: counts[phrase.key] for phrase in phrases if counts[phrase.key].passages}
        rarities = {
            phrase.key: math.log((max(passages, count.passages) + 1) / (count.passages + 0.5))
            for phrase, count in entities.items()
            if phrase.is_term
        }
        total = sum(rarities.values())
        terms = {key: rarity / total for key, rarity in rarities.items()}
        subjects = [f" {phrase.key} " for phrase, count in entities.items() if count.about]
        unknown = [name for name in names if not any(f" {name} " in each for each in subjects)]
        return cls(entities, terms, unknown, asked)

    @cached_property
    def inside_subjects(self) -> set[Phrase]:
        """As "York" is inside "New York", if a passage is about that."""
        subjects = [phrase for phrase, count in self.entities.items() if count.about]
        return {
            phrase
            for phrase in self.entities
            if any(s != phrase and s.start <= phrase.start < phrase.end <= s.end for s in subjects)
        }

    @property
    def rarest_terms(self) -> dict[str, int]:
        """As many as can be read whole, each with its share in thousandths."""
        holders = {p.key: count.passages for p, count in self.entities.items() if p.is_term}
        terms = sorted(holders, key=lambda term: (holders[term], term))
        read = zip(terms, accumulate(map(holders.__getitem__, terms)), strict=True)
        return {
            term: round(1000 * self.terms[term]) for term, n in read if n <= _MOST_MENTIONS_READ
        }

    @cached_property
    def keys(self) -> set[str]:
        return {phrase.key for phrase in self.entities}

    @cached_property
    def names(self) -> set[str]:
        return {p.key for p in self.entities if p.is_capitalised and p not in self.inside_subjects}

    def coverage(self, terms: Collection[str]) -> float:
        """The share of the question that a passage with these terms holds."""
        return sum(share for term, share in self.terms.items() if term in terms)

    def held_by(self, terms: Collection[str]) -> dict[str, float]:
        """The share of each term that it holds. Another form of a word counts for a little less."""
        stems = set(map(_stem_of, filter(str.isalpha, terms)))
        return {
            term: share * (1 if term in terms else _ANOTHER_FORM)
            for term, share in self.terms.items()
            if term in terms or (term.isalpha() and _stem_of(term) in stems)
        }


def _phrases(words: list[Word]) -> Iterator[Phrase]:
    """Every stretch of words, since a title need not be capitalised."""
    for start, first in enumerate(words):
        key, is_capitalised = "", False
        for end, word in enumerate(words[start : start + LONGEST_NAME], start=start + 1):
            key = f"{key} {word.key}".lstrip()
            is_capitalised |= not word.text.islower() and word.key not in SMALL_WORDS
            if key not in SMALL_WORDS:
                yield Phrase(key, start, end, is_capitalised, end - start == 1 + first.unspaced)
