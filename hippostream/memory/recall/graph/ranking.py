"""Puts the passages that a walk has reached in order."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from hippostream.memory.model.document import Passage
from hippostream.memory.recall.graph.question import Question

# Fitted on multi-hop questions. Each is added to the logarithm of a passage's PageRank.
_SIMILARITY = 3.5
_COVERAGE = 5.0
_FURTHER_HOP = 1.7
_CLEAR_SUCCESSOR = 0.05  # of the leader's PageRank


@dataclass(frozen=True)
class Candidate:
    passage: Passage
    pagerank: float
    similarity: float
    predecessor: str | None
    """The id of the passage that led to it."""


def rank(candidates: Mapping[str, Candidate], question: Question) -> list[str]:
    """The leader is the passage that fits the question best alone.

    Any other may hold only one hop's part of the question, so it is judged with a partner: its
    predecessor, or else the leader.
    """

    def merit(id_: str, *partners: str) -> float:
        candidate = candidates[id_]
        coverage = question.coverage(*(candidates[i].passage.terms for i in (id_, *partners)))
        fit = _SIMILARITY * candidate.similarity + _COVERAGE * coverage
        return math.log(candidate.pagerank) + fit

    def merit_with_partner(id_: str) -> float:
        predecessor = candidates[id_].predecessor
        if predecessor and predecessor in candidates:
            return merit(id_, predecessor) + _FURTHER_HOP
        return merit(id_, leader)

    if not candidates:
        return []
    leader = max(candidates, key=merit)
    others = sorted((id_ for id_ in candidates if id_ != leader), key=merit_with_partner)[::-1]

    # Passages that merely resemble the question must not crowd out the obvious next hop.
    least = _CLEAR_SUCCESSOR * candidates[leader].pagerank
    for place, id_ in enumerate(others):
        if candidates[id_].predecessor == leader and candidates[id_].pagerank >= least:
            others.insert(min(place, 1), others.pop(place))
            break
    return [leader, *others]
