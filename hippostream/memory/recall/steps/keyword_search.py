"""Finds the steps that hold a query's rarer words and its codes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hippostream.memory.model.trajectory import HeldTrajectory, StoredTrajectory
from hippostream.memory.recall.eligibility import EligibleSources
from hippostream.memory.recall.relevance import QueryKeywords
from hippostream.memory.store.keywords import Holders
from hippostream.memory.store.steps import StepFilter, StoredStep
from hippostream.memory.store.store import Store
from hippostream.text.keywords import squeezed

_HOLDERS_READ = 64  # of one keyword
_STEPS_SOUGHT = 8
_MOST_SOURCES_READ = 64
# For a source to be read for its words: of the query, and of what the best source holds.
_LEAST_SHARE, _LEAST_OF_THE_BEST = 0.3, 0.8


class ByKeyword(NamedTuple):
    asked: QueryKeywords | None = None
    steps: Sequence[StoredStep] = ()
    leanings: NDArray[np.float64] | float = 0
    """For each shard of a routed tenant, how far the keywords' holders gather there, up to 1."""


async def by_keyword(
    store: Store, eligible: EligibleSources, text: str, only: StepFilter, *, is_routed: bool
) -> ByKeyword:
    """The query's keywords, and one step of each of the sources that hold the most of them."""
    reader, asked = eligible.steps, QueryKeywords.read(text, store.generation)
    keywords = list(asked.shares)
    read_holders = reader.keywords.holders_by_topic if is_routed else reader.keywords.holders
    sources, found = await read_holders(keywords, _HOLDERS_READ)
    asked = asked.weighed({keyword: each.total for keyword, each in found.items()}, sources)
    holders = {keyword: each.first for keyword, each in found.items()}
    source_ids = _best_holders(asked, holders)[:_MOST_SOURCES_READ]
    if eligible.is_filtered:
        admitted = await eligible.versions(source_ids)
        source_ids = (await eligible.newest("trajectory")).ids
        newest = await reader.keywords.holders_among(source_ids, keywords)
        holders = {k: [*newest[k], *filter(admitted.__contains__, holders[k])] for k in keywords}
        source_ids = _best_holders(asked, holders)[:_MOST_SOURCES_READ]

    positions: list[tuple[HeldTrajectory, int]] = []
    while source_ids and len(positions) < _STEPS_SOUGHT:
        page, source_ids = source_ids[:_STEPS_SOUGHT], source_ids[_STEPS_SOUGHT:]
        positions += [
            (source, position)
            for source in (await reader.sources(page)).values()
            if (position := _best_position(source, asked, only)) is not None
        ]
    return ByKeyword(asked, await reader.at(positions), _leanings(asked, found) if is_routed else 0)


def _leanings(asked: QueryKeywords, found: Mapping[str, Holders]) -> NDArray[np.float64] | float:
    return sum(
        asked.shares[keyword] * np.sqrt(np.divide(holders.counts, holders.total))
        for keyword, holders in found.items()
        if holders.total
    )


def _best_holders(asked: QueryKeywords, holders: Mapping[str, Sequence[str]]) -> list[str]:
    shares: defaultdict[str, float] = defaultdict(float)
    for keyword, source_ids in holders.items():
        for source_id in set(source_ids):
            shares[source_id] += asked.shares[keyword]
    with_a_code = {id_ for code in asked.codes for id_ in holders[code]}
    least = max(_LEAST_SHARE, _LEAST_OF_THE_BEST * max(shares.values(), default=0))
    worthy = [id_ for id_, share in shares.items() if share >= least or id_ in with_a_code]
    return sorted(worthy, key=lambda id_: (-shares[id_], id_))


def _best_position(source: StoredTrajectory, asked: QueryKeywords, only: StepFilter) -> int | None:
    """The first step that holds the most of the query. All of them hold the problem."""
    positions = [n for n in range(len(source.steps)) if only.admits(source, n)]
    sought = asked.shares.keys() - asked.held_by(source.problem)
    if not sought:
        return next(iter(positions), None)

    def share(position: int) -> float:
        """Compares only letters, which is much quicker than finding the step's words."""
        text = squeezed(source.searchable(position))
        return asked.share([keyword for keyword in sought if keyword in text])

    return max(positions, key=share, default=None)
