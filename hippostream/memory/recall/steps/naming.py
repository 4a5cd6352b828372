"""Finds the steps that name a term, by its letters: to an embedder, one fee is like any other."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import chain

from hippostream.memory.model.trajectory import HeldTrajectory
from hippostream.memory.recall.eligibility import EligibleSources
from hippostream.memory.recall.steps.match import Match
from hippostream.text.keywords import keywords_in
from hippostream.text.words import spelling_in

_HOLDERS_READ = 64  # of one keyword
_SOURCES_READ = 8  # for one term


async def naming(eligible: EligibleSources, terms: Sequence[str]) -> dict[str, list[Match]]:
    """For each term, its steps in the correct trajectories whose problems name it too."""
    reader = eligible.steps.keywords
    keywords = {term: sorted(its) for term in terms if (its := keywords_in(term))}
    if not keywords:
        return {}
    _, holders = await reader.holders([*set(chain(*keywords.values()))], _HOLDERS_READ)

    async def holding(all_of: list[str]) -> Sequence[str]:
        rarest, *others = sorted(all_of, key=lambda keyword: holders[keyword].total)
        source_ids = holders[rarest].first
        for other in others:
            if holders[other].total <= _HOLDERS_READ:
                source_ids = [id_ for id_ in source_ids if id_ in holders[other].first]
            elif source_ids:
                source_ids = (await reader.holders_among(source_ids, [other]))[other]
        return source_ids

    held = dict(zip(keywords, await asyncio.gather(*map(holding, keywords.values())), strict=True))
    versions = await eligible.versions(chain(*held.values()))
    for term, source_ids in held.items():
        admitted = filter(versions.__contains__, source_ids)
        held[term] = sorted(admitted, key=lambda id_: (-versions[id_].time, id_))[:_SOURCES_READ]
    sources = await eligible.shown(set(chain(*held.values())))
    return {
        term: await eligible.dated(
            [step for id_ in source_ids if id_ in sources for step in _steps(sources[id_], term)]
        )
        for term, source_ids in held.items()
    }


def _steps(source: HeldTrajectory, term: str) -> Iterator[Match]:
    if source.outcome == "correct" and spelling_in(source.problem, term):
        for position, step in enumerate(source.steps):
            if spelling_in(step, term):
                yield Match(source, position, similarity=1, score=1, relevance=1)
