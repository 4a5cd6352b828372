"""Makes a list of steps say each thing once, and speak for more than one run."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from hippostream.memory.recall.steps.match import Match
from hippostream.text.keywords import codes_in, keywords_in
from hippostream.text.signature import signature

# Cosines of two steps that agree in their numbers, names, codes and negations. The lower one is
# enough if one of them only adds words to the other's.
_REWORDING, _WITH_MORE_WORDS = 0.92, 0.8
_STEM = 3
_LEAST_PLACES_A_SOURCE, _SHARE_OF_THE_PLACES = 2, 0.4


@dataclass
class _Alike:
    best: Match
    stems: set[str]
    count: int = 1

    def takes(self, other: Self) -> bool:
        best, match = self.best, other.best
        if not match.holds <= best.holds:
            return False
        if match.gist == best.gist:
            return True
        is_within = self.stems <= other.stems or other.stems <= self.stems
        least = _WITH_MORE_WORDS if is_within else _REWORDING
        if match.own is None or best.own is None:
            return False
        return float(match.own @ best.own) >= least


def folded(matches: Sequence[Match]) -> list[Match]:
    """The best of those that say the same, with their count."""
    groups: list[_Alike] = []
    by_meaning: defaultdict[Hashable, list[_Alike]] = defaultdict(list)
    for match in matches:
        wording = match.source.wording(match.position)
        new = _Alike(match, {word[:_STEM] for word in keywords_in(wording)})
        rivals = by_meaning[_meaning(match, wording)]
        if group := next((each for each in rivals if each.takes(new)), None):
            group.count += 1
        else:
            rivals.append(new)
            groups.append(new)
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


def _meaning(match: Match, wording: str) -> Hashable:
    if call := match.source.call(match.position):
        return call.text, call.template
    sentence = (wording[:1].lower() + wording[1:]).replace("#", " ")
    return *signature(sentence), *sorted(codes_in(wording))
