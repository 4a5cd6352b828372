"""Makes a list of steps say each thing once, and speak for more than one run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hippostream.memory.recall.steps.match import Match
from hippostream.text.keywords import codes_in, keywords_in
from hippostream.text.signature import signature

# Cosines of two steps that agree in their numbers, names, codes and negations. The lower one is
# enough if one of them only adds words to the other's.
_REWORDING, _WITH_MORE_WORDS = 0.92, 0.8
_SAME_GIST = 0.6  # below this it is not worth the time to find out
_STEM = 3
_LEAST_RESULTS_A_SOURCE, _SHARE_OF_THE_RESULTS = 2, 0.4


@dataclass
class _Alike:
    best: Match
    count: int = 1

    def takes(self, other: Self, cosine: float) -> bool:
        if not other.best.holds <= self.best.holds:
            return False
        if other.best.gist == self.best.gist or other.best.text == self.best.text:
            return True
        if cosine < _WITH_MORE_WORDS:
            return False
        is_alike = (
            cosine >= _REWORDING or self._stems <= other._stems or other._stems <= self._stems
        )
        return is_alike and self._meaning == other._meaning

    @cached_property
    def _stems(self) -> set[str]:
        return {word[:_STEM] for word in keywords_in(self.best.wording)}

    @cached_property
    def _meaning(self) -> object:
        if call := self.best.source.call_wording(self.best.position):
            return call
        wording = self.best.wording
        return signature((wording[:1].lower() + wording[1:]).replace("#", " ")), codes_in(wording)


def folded(matches: Sequence[Match]) -> list[Match]:
    """The best of those that say the same, with their count."""
    groups: dict[int, _Alike] = {}
    for rank, (match, cosines) in enumerate(zip(matches, _cosines(matches).tolist(), strict=True)):
        new = _Alike(match)
        near = (n for n in groups if cosines[n] >= _SAME_GIST)
        if taker := next((groups[n] for n in near if groups[n].takes(new, cosines[n])), None):
            taker.count += 1
        else:
            groups[rank] = new
    return [replace(group.best, count=group.count) for group in groups.values()]


def _cosines(matches: Sequence[Match]) -> NDArray[np.float64]:
    """Compares all pairs. A match with no embedding of its own is compared by its gist alone."""
    cosines = np.full((len(matches), len(matches)), _SAME_GIST)
    if embedded := {n: match.own for n, match in enumerate(matches) if match.own is not None}:
        vectors = np.stack(list(embedded.values()))
        # A product of matrices would wake BLAS's threads, which then spin for a tenth of a second.
        cosines[np.ix_(list(embedded), list(embedded))] = np.vecdot(vectors[:, None], vectors)
    return cosines


def shared_out(matches: Sequence[Match], limit: int, count: int) -> list[Match]:
    """The first `count`. A source has more than its share of `limit` only if others lack."""
    surplus = _surplus(matches, limit)
    ranks = sorted(range(len(matches)), key=surplus.__getitem__)
    return [matches[rank] for rank in (*sorted(ranks[:limit]), *ranks[limit:count])]


def within_shares(matches: Sequence[Match], limit: int) -> int:
    return _surplus(matches, limit).count(False)


def _surplus(matches: Sequence[Match], limit: int) -> list[bool]:
    share = max(_LEAST_RESULTS_A_SOURCE, int(_SHARE_OF_THE_RESULTS * limit))
    taken: Counter[str] = Counter()
    surplus = []
    for match in matches:
        taken[match.source_id] += 1
        surplus.append(taken[match.source_id] > share)
    return surplus
