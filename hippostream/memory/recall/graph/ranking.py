"""Puts the passages that a walk has reached in order, each in the light of those before it.

There is no reranking model. A small cross-encoder takes about a second of CPU for each question,
and finds hardly any more of the passages that a multi-hop question needs.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hippostream.memory.model.document import Passage
from hippostream.memory.recall.graph.question import GraphQuestion
from hippostream.memory.store.graph import Counts
from hippostream.text.entities import EntityRole

# Fitted on multi-hop questions. Each is added to the logarithm of a passage's PageRank.
_LEADERS_SIMILARITY, _LEADERS_COVERAGE = 3.5, 5.0
_SIMILARITY, _COVERAGE, _NEW_COVERAGE, _NEWLY_NAMED, _SUCCESSOR = 6.6, -2.5, 8.7, 1.6, 1.1
_NAMED_BY_AN_EARLIER, _SHARES_A_NAME = 1.1, 1.8
# The same two ties, by how much of the question the passage adds to the one that it is tied to.
_ADDS_IF_NAMED, _ADDS_IF_SHARING = 4.7, 6.1

_LEAST_PAGERANK = 0.001
_FADING = 0.8  # of a tie, for each place that the earlier passage is below the leader
_PARTNERS = 4
_PARTNERS_THAT_COVER = 2
_AS_A_PART, _AS_AN_ALIAS = 0.4, 0.7


@dataclass(frozen=True)
class Candidate:
    passage: Passage
    pagerank: float
    similarity: float
    predecessor: str | None
    """The id of the passage that led to it."""

    @cached_property
    def names(self) -> set[str]:
        return self.passage.entities_down_to(EntityRole.NAME)

    @cached_property
    def subjects(self) -> set[str]:
        return {key for key in self.names if self.passage.entities[key] <= EntityRole.ALIAS}


class Tie(NamedTuple):
    """How an earlier passage leads to a later one. Each is from 0 to 1."""

    names_it: float
    shares_a_name: float
    is_predecessor: bool


def bridges(candidates: Mapping[str, Candidate]) -> set[str]:
    """The entities that may tie two of them."""
    names = Counter(name for each in candidates.values() for name in each.names)
    subjects = {key for each in candidates.values() for key in each.subjects}
    return subjects | {name for name, count in names.items() if count > 1}


class Ranking:
    """A passage of a further hop need not resemble the question.

    It is tied by a name to one before it, and holds a part of the question which that one lacks.
    """

    def __init__(
        self,
        candidates: Mapping[str, Candidate],
        question: GraphQuestion,
        counts: Mapping[str, Counts],
    ) -> None:
        self._candidates = candidates
        self._question = question
        self._counts = counts
        self._held = {id_: question.held_by(c.passage.terms) for id_, c in candidates.items()}
        self._coverage = {id_: sum(held.values()) for id_, held in self._held.items()}
        self._new_coverage = dict(self._coverage)
        """The share of the question that each holds beyond `_covered`."""
        self._partners: list[str] = []
        self._covered: dict[str, float] = {}
        """What the first partners hold of the question."""
        self._unnamed = set(question.names)
        """The question's names that no partner is about."""
        self._by_ties = dict.fromkeys(candidates, (0.0, 0.0, 0.0))
        """The most that any partner gives each candidate, for each kind of tie."""

    def __iter__(self) -> Iterator[str]:
        rest = sorted(self._candidates)
        while rest and len(self._partners) < _PARTNERS:
            best = max(rest, key=self._merit if self._partners else self._merit_alone)
            yield best
            rest.remove(best)
            self._take_as_partner(best, rest)
        yield from sorted(rest, key=self._merit, reverse=True)

    def _take_as_partner(self, partner: str, rest: list[str]) -> None:
        held, fading = self._held[partner], _FADING ** len(self._partners)
        if len(self._partners) < _PARTNERS_THAT_COVER:
            self._covered |= {t: s for t, s in held.items() if s > self._covered.get(t, 0)}
            self._new_coverage = {id_: self._added(id_, self._covered) for id_ in rest}
        self._unnamed -= self._candidates[partner].subjects
        self._partners.append(partner)
        entities = self._candidates[partner].passage.entities.keys()
        for id_ in rest:
            later = self._candidates[id_]
            may_be_tied = later.predecessor == partner or not entities.isdisjoint(later.names)
            if may_be_tied and any(tie := self._tie(partner, id_)):
                added, (named, sharing, following) = self._added(id_, held), self._by_ties[id_]
                if_named = _NAMED_BY_AN_EARLIER + _ADDS_IF_NAMED * added
                if_sharing = _SHARES_A_NAME + _ADDS_IF_SHARING * added
                self._by_ties[id_] = (
                    max(named, fading * tie.names_it * if_named),
                    max(sharing, fading * tie.shares_a_name * if_sharing),
                    max(following, fading * tie.is_predecessor * _SUCCESSOR),
                )

    def _merit_alone(self, id_: str) -> float:
        candidate, coverage = self._candidates[id_], self._coverage[id_]
        fit = _LEADERS_SIMILARITY * candidate.similarity + _LEADERS_COVERAGE * coverage
        return math.log(candidate.pagerank + _LEAST_PAGERANK) + fit

    def _merit(self, id_: str) -> float:
        candidate = self._candidates[id_]
        return (
            math.log(candidate.pagerank + _LEAST_PAGERANK)
            + _SIMILARITY * candidate.similarity
            + _COVERAGE * self._coverage[id_]
            + _NEW_COVERAGE * self._new_coverage[id_]
            + _NEWLY_NAMED * bool(candidate.subjects & self._unnamed)
            + sum(self._by_ties[id_])
        )

    def _added(self, id_: str, covered: Mapping[str, float]) -> float:
        """The share of the question that it holds beyond what is covered."""
        return sum(max(share - covered.get(t, 0), 0) for t, share in self._held[id_].items())

    def _tie(self, earlier_id: str, later_id: str) -> Tie:
        earlier, later = self._candidates[earlier_id], self._candidates[later_id]
        roles, asked = earlier.passage.entities, self._question.keys
        naming = [
            (1 if roles[key] <= EntityRole.NAME else _AS_A_PART)
            * (1 if later.passage.entities[key] == EntityRole.SUBJECT else _AS_AN_ALIAS)
            / math.sqrt(max(self._counts[key].about, 1))
            for key in later.subjects - earlier.subjects - asked
            if roles.get(key, EntityRole.WORD) <= EntityRole.PART
        ]
        sharing = [
            1 / math.sqrt(max(self._counts[key].passages - 1, 1))
            for key in (earlier.names & later.names) - asked
        ]
        return Tie(max(naming, default=0), max(sharing, default=0), later.predecessor == earlier_id)
