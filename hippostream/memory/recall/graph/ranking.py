"""Puts the passages that a walk has reached in order, each in the light of those before it."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hippostream.memory.model.document import Passage
from hippostream.memory.recall.graph.question import Question
from hippostream.memory.store.graph import Counts
from hippostream.text.entities import Role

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
_RARE_ENOUGH, _BY_THE_WALK_ALONE = 0.2, 0.8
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
        return {key for key, role in self.passage.entities.items() if role <= Role.NAME}

    @cached_property
    def subjects(self) -> set[str]:
        return {key for key in self.names if self.passage.entities[key] <= Role.ALIAS}


class Tie(NamedTuple):
    """How an earlier passage leads to a later one. Each is from 0 to 1."""

    names_it: float
    shares_a_name: float
    is_predecessor: bool

    @property
    def strength(self) -> float:
        by_name = max(self.names_it, self.shares_a_name)
        return max(min(by_name / _RARE_ENOUGH, 1), _BY_THE_WALK_ALONE * self.is_predecessor)


class Ranked(NamedTuple):
    id: str
    ties: dict[str, Tie]
    """By the ids of the first few passages before it."""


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
        self, candidates: Mapping[str, Candidate], question: Question, counts: Mapping[str, Counts]
    ) -> None:
        self._candidates = candidates
        self._question = question
        self._counts = counts
        self._held = {id_: question.held_by(c.passage.terms) for id_, c in candidates.items()}
        self._ties: dict[str, dict[str, Tie]] = {id_: {} for id_ in candidates}
        self._partners: list[str] = []
        self._additions: dict[tuple[str, ...], float] = {}

    def __iter__(self) -> Iterator[Ranked]:
        rest = set(self._candidates)
        while rest and len(self._partners) < _PARTNERS:
            best = max(sorted(rest), key=self._merit if self._partners else self._merit_alone)
            yield Ranked(best, self._ties[best])
            rest.remove(best)
            self._partners.append(best)
            for id_ in rest:
                self._ties[id_][best] = self._tie(best, id_)
        for id_ in sorted(sorted(rest), key=self._merit, reverse=True):
            yield Ranked(id_, self._ties[id_])

    def _merit_alone(self, id_: str) -> float:
        candidate = self._candidates[id_]
        fit = _LEADERS_SIMILARITY * candidate.similarity + _LEADERS_COVERAGE * self._added(id_)
        return math.log(candidate.pagerank + _LEAST_PAGERANK) + fit

    def _merit(self, id_: str) -> float:
        candidate = self._candidates[id_]
        named = candidate.subjects & self._question.names
        is_newly_named = named.difference(*(self._candidates[p].subjects for p in self._partners))
        by_partner = []
        for place, (partner, tie) in enumerate(self._ties[id_].items()):
            added = self._added(id_, partner)
            merits = (
                tie.names_it * (_NAMED_BY_AN_EARLIER + _ADDS_IF_NAMED * added),
                tie.shares_a_name * (_SHARES_A_NAME + _ADDS_IF_SHARING * added),
                tie.is_predecessor * _SUCCESSOR,
            )
            by_partner.append([merit * _FADING**place for merit in merits])
        return (
            math.log(candidate.pagerank + _LEAST_PAGERANK)
            + _SIMILARITY * candidate.similarity
            + _COVERAGE * self._added(id_)
            + _NEW_COVERAGE * self._added(id_, *self._partners[:_PARTNERS_THAT_COVER])
            + _NEWLY_NAMED * bool(is_newly_named)
            + sum(map(max, zip(*by_partner, strict=True)))
        )

    def _added(self, id_: str, *partners: str) -> float:
        """The share of the question that it holds, and the partners do not."""
        if (key := (id_, *partners)) not in self._additions:
            self._additions[key] = sum(
                max(share - max([0, *(self._held[p].get(term, 0) for p in partners)]), 0)
                for term, share in self._held[id_].items()
            )
        return self._additions[key]

    def _tie(self, earlier_id: str, later_id: str) -> Tie:
        earlier, later = self._candidates[earlier_id], self._candidates[later_id]
        roles, asked = earlier.passage.entities, self._question.keys
        naming = [
            (1 if roles[key] <= Role.NAME else _AS_A_PART)
            * (1 if later.passage.entities[key] == Role.SUBJECT else _AS_AN_ALIAS)
            / math.sqrt(max(self._counts[key].about, 1))
            for key in later.subjects - earlier.subjects - asked
            if roles.get(key, Role.WORD) <= Role.PART
        ]
        sharing = [
            1 / math.sqrt(max(self._counts[key].passages - 1, 1))
            for key in (earlier.names & later.names) - asked
        ]
        return Tie(max(naming, default=0), max(sharing, default=0), later.predecessor == earlier_id)
