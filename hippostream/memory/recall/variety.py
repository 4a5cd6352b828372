"""Makes a list of steps say each thing once, and speak for more than one run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hippostream.memory.recall.match import Match
from hippostream.text.signature import signature

_REWORDING = 0.8  # the cosine of two steps that also agree in their numbers, names and negations
_LEAST_PLACES_A_SOURCE, _SHARE_OF_THE_PLACES = 2, 0.4


@dataclass
class _Alike:
    best: Match
    gists: set[str]
    count: int = 1

    def takes(self, match: Match) -> bool:
        best = self.best
        if not match.holds <= best.holds:
            return False
        if match.gist in self.gists:
            return True
        if match.own is None or best.own is None or match.own @ best.own < _REWORDING:
            return False
        return _meaning(match) == _meaning(best)


def folded(matches: Sequence[Match]) -> list[Match]:
    """The best of those that say the same, with their count."""
    groups: list[_Alike] = []
    for match in matches:
        if group := next((each for each in groups if each.takes(match)), None):
            group.count += 1
            group.gists.add(match.gist)
        else:
            groups.append(_Alike(match, {match.gist}))
    return [replace(group.best, count=group.count) for group in groups]


def shared_out(matches: Sequence[Match], limit: int, count: int) -> list[Match]:
    """The first `count`. A source has more than its share of `limit` only if others lack."""
    surplus = _surplus(matches, limit)
    places = sorted(range(len(matches)), key=surplus.__getitem__)
    return [matches[place] for place in (*sorted(places[:limit]), *places[limit:count])]


def within_shares(matches: Sequence[Match], limit: int) -> int:
    return _surplus(matches, limit).count(False)


def _surplus(matches: Sequence[Match], limit: int) -> list[bool]:
    share = max(_LEAST_PLACES_A_SOURCE, int(_SHARE_OF_THE_PLACES * limit))
    taken: Counter[str] = Counter()
    surplus = []
    for match in matches:
        taken[match.source_id] += 1
        surplus.append(taken[match.source_id] > share)
    return surplus


def _meaning(match: Match) -> object:
    if call := match.source.call(match.position):
        return call.text, call.template
    wording = match.source.wording(match.position).replace("#", " ")
    return signature(wording[:1].lower() + wording[1:])
