"""Says whether one found passage really leads to another, and by which name.

The walk follows every word, which is good enough to put passages in order. Relevance passes only
along these hops, and only they are shown in a path.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from hippostream.memory.model.document import Passage
from hippostream.memory.recall.graph.question import GraphQuestion
from hippostream.memory.store.graph import Counts
from hippostream.text.entities import EntityRole, proper_words_in, subject_of
from hippostream.text.keywords import SMALL_WORDS, may_be_a_name
from hippostream.text.words import key_of, spelling_in

_OPEN_ENOUGH = 0.2  # of the question, that a passage must leave open for a hop to count in full
_BEARS_ENOUGH = 0.35  # a passage's own relevance, plus the share of the question that it adds
_RARE_ENOUGH = 500  # passages, for each that holds the name
_OF_SEVERAL_WORDS, _MAY_BE_COMMON = 0.3, 0.5
_SHORTEST_WITHOUT_CAPITALS = 3  # characters


@dataclass(frozen=True)
class HopEnd:
    passage: Passage
    held: frozenset[str]
    """The question's keywords that the passage holds."""
    relevance: float
    """The passage's own, before any hop."""
    _spellings: dict[str, str | None] = field(default_factory=dict, compare=False)

    @cached_property
    def names(self) -> set[str]:
        """Gives the passage's capitalised phrases, many of which only begin a sentence."""
        return self.passage.entities_down_to(EntityRole.PART)

    @cached_property
    def proper_words(self) -> set[str]:
        """The words that surely belong to names, as those at the ends of its triples do."""
        ends = (key for relation in self.passage.relations for key in relation)
        return proper_words_in(self.passage.text).union(*map(str.split, ends))

    @cached_property
    def title(self) -> str:
        return subject_of("", self.passage.title) or ""

    @cached_property
    def title_key(self) -> str:
        return key_of(self.title)

    def is_about(self, key: str) -> bool:
        """Whether the key is the passage's subject. A capital at its start is no sign of that."""
        if key == self.title_key or any(key == first for first, _ in self.passage.relations):
            return True
        is_name = " " in key or key in self.proper_words
        return is_name and self.passage.entities.get(key, EntityRole.WORD) <= EntityRole.ALIAS

    def has_only_as_a_part(self, key: str) -> bool:
        """Whether the key is only a part of a longer name, as "Office" is of "Microsoft Office"."""
        if " " in key or self.passage.entities.get(key) != EntityRole.PART:
            return False
        longer = (name.split() for name in self.names - {key})
        return any(key in words and self.proper_words.issuperset(words) for words in longer)

    def writes(self, key: str) -> str | None:
        """Returns how the passage spells a key, or None for an alias without middle names."""
        if key not in self._spellings:
            texts = self.passage.title or "", self.passage.text, *chain(*self.passage.triples)
            self._spellings[key] = next(filter(None, (spelling_in(t, key) for t in texts)), None)
        return self._spellings[key]

    def spelled(self, key: str) -> str:
        return self.writes(key) or subject_of(self.passage.text, self.passage.title) or key


class Hop(NamedTuple):
    strength: float
    """The share of the one passage's relevance that passes to the other."""
    names: tuple[str, ...]
    """The name that both mention, or each one's spelling of it."""


@dataclass(frozen=True)
class Hops:
    question: GraphQuestion
    passages: int
    """How many the tenant has."""
    counts: Mapping[str, Counts]
    """They are given for the names that two of the found passages hold."""
    synonyms: Mapping[str, Sequence[str]]

    def best(self, start: HopEnd, end: HopEnd) -> Hop | None:
        """A passage that holds the whole question needs no other."""
        if start.passage.source_id == end.passage.source_id:
            return None
        links = [
            (min(strength, 1), end.is_about(keys[-1]), len(keys[-1]), keys)
            for strength, keys in self._links(start, end)
            if keys[0] not in self.question.keys and may_be_a_name(keys[0])
        ]
        for strength, *_, keys in sorted(links, reverse=True):
            first, last = start.writes(keys[0]), end.writes(keys[-1])
            # One may leave out a person's middle names, but "The Dead" is not "The Walking Dead".
            is_short_form = (first or last) and keys[0].split()[0] not in SMALL_WORDS
            if (first and last) or is_short_form:
                names = (start.spelled(keys[0]), end.spelled(keys[-1]))
                is_one_spelling = first and last and len(keys) == 1
                left_open = 1 - self.question.asked.share(start.held)
                strength *= min(left_open / _OPEN_ENOUGH, 1)
                return Hop(strength, names[1:] if is_one_spelling else names)
        return None

    def _links(self, start: HopEnd, end: HopEnd) -> Iterator[tuple[float, tuple[str, ...]]]:
        """The weaker the link, the more the passage at its end must itself bear on the question."""
        added = self.question.asked.share(end.held - start.held)
        bearing = (added + end.relevance) / _BEARS_ENOUGH
        for key in start.names & end.names:
            yield self._by_name(key, start, end, bearing), (key,)
        for name, others in self.synonyms.items():
            if name in start.names and not start.proper_words.isdisjoint(name.split()):
                yield from ((1, (name, other)) for other in others if other in end.names)
        if (title := end.title_key) and spelling_in(start.passage.text, title):
            is_name = not start.proper_words.isdisjoint(title.split())
            if is_name and not start.has_only_as_a_part(title):
                yield 1, (title,)
            elif title in start.names or not (end.title.isalpha() and end.title.istitle()):
                yield bearing, (title,)
            elif added:  # "the form" is seldom the note that is called "Form"
                yield _MAY_BE_COMMON * bearing, (title,)

    def _by_name(self, key: str, start: HopEnd, end: HopEnd, bearing: float) -> float:
        holders, words = max(self.counts[key].passages, 2), key.split()
        # Among a few notes no name is rare, and two that name the same tool need not be related.
        rarity = math.log(max(self.passages / holders, 1), _RARE_ENOUGH) ** 2
        if key.upper() == key and key[0].isalpha():  # a script without capitals
            is_long = len("".join(words)) >= _SHORTEST_WITHOUT_CAPITALS
            return 1 if is_long and key_of(end.passage.text[:64]).startswith(key) else rarity
        proper = sum(word in start.proper_words or word in end.proper_words for word in words)
        is_a_part_of_both = (
            start.passage.entities[key] == end.passage.entities[key] == EntityRole.PART
        )
        if not proper or (is_a_part_of_both and len(words) == 1):
            return 0
        if end.is_about(key) and not (start.is_about(key) or start.has_only_as_a_part(key)):
            return 1
        distinctness = max(1 - 2 * (holders - 2) / self.passages, 0)
        return rarity + distinctness * (bearing + _OF_SEVERAL_WORDS * (proper > 1))
