"""One query's search for steps: by their vectors, by their keywords, and within its scope."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Self

import numpy as np

from hippostream.memory.model.trajectory import OUTCOME_RANKS, StoredTrajectory
from hippostream.memory.model.vectors import halves, step_vector, weighted_sum
from hippostream.memory.recall.match import Match
from hippostream.memory.recall.relevance import Asked, relevance_of
from hippostream.memory.recall.scope import Scope
from hippostream.memory.recall.view import View
from hippostream.memory.store.steps import Holders, StepFilter, StoredStep
from hippostream.models.embedder import Vector
from hippostream.text.keywords import keywords_in
from hippostream.text.tasks import LONG, set_apart
from hippostream.text.words import normalise

_HOLDERS_READ, _HOLDERS_READ_UNDER_A_FILTER = 32, 256
_SOURCES_BY_KEYWORD = 8
_LEAST_SHARE = 0.2  # of the query, for a source to be read for its keywords
_BETTER_HALF = 0.8  # a text that finds a step is mostly like its state or like itself, not both
# What keywords add to a cosine.
_FOR_ALL_WORDS, _FOR_CODES = 0.6, 0.6

KeywordsOf = Callable[[str], set[str]]


@dataclass(frozen=True)
class StepQuery:
    state: str
    step: str | None = None
    """None to go by the state alone."""
    only: StepFilter = field(default_factory=StepFilter)

    @property
    def is_any_text(self) -> bool:
        """It may be a problem, a step, a tool's error or a code, so it stands for both halves."""
        return self.step == self.state


@dataclass(frozen=True)
class StepSearch:
    view: View
    scope: Scope
    query: StepQuery
    state: Vector
    step: Vector | None = None
    asked: Asked | None = None
    by_keyword: Sequence[StoredStep] = ()

    @classmethod
    async def begin(cls, view: View, scope: Scope, query: StepQuery) -> Self:
        parts = view.store.generation.parts_of(query.state)
        step = query.step and normalise(query.step)
        embedded, (asked, by_keyword) = await asyncio.gather(
            view.embedder.embed_distinct([*parts, *filter(None, [step])]),
            _by_keyword(view, scope, query),
        )
        state = weighted_sum(parts, embedded)
        own = state if query.is_any_text else embedded[step] if step else None
        return cls(view, scope, query, state, own, asked, by_keyword)

    async def nearest(self, count: int, *, past_the_crowd: bool = False) -> list[Match]:
        """The best first. They are fewer than `count` only if there are no more."""
        near = await self._near(count, past_the_crowd)
        found = {(each.source.id, each.position): each for each in (*self.by_keyword, *near)}
        steps = list(found.values())
        apart = await self._cosines_set_apart(steps)
        keywords_of = cache(keywords_in)
        matches = [self._match(each, apart.get(each.source.id), keywords_of) for each in steps]
        matches.sort(
            key=lambda m: (-m.score, OUTCOME_RANKS[m.source.outcome], m.source.id, m.position)
        )
        return matches

    async def _near(self, count: int, past_the_crowd: bool) -> list[StoredStep]:
        reader, only = self.view.store.steps(self.scope.tenant), self.query.only
        vector = step_vector(
            self.state, np.zeros_like(self.state) if self.step is None else self.step
        )
        if not self.scope.is_filtered:
            return await reader.nearest(vector, count, only, past_the_crowd=past_the_crowd)
        newest = await self.scope.newest("trajectory")
        found = await reader.nearest_among(newest.ids, vector, count, only)
        if not newest.are_all:
            others = await reader.nearest(vector, self.scope.widened(count), only)
            admitted = await self.scope.versions(each.source.id for each in others)
            found += [each for each in others if each.source.id in admitted]
        return found

    async def _cosines_set_apart(self, steps: Sequence[StoredStep]) -> dict[str, float]:
        """For the sources whose problems share most of their text with the query's."""
        problems = {
            s.source.id: s.source.problem for s in steps if s.source.is_state_of(s.position)
        }
        pairs = {id_: set_apart(self.query.state, problem) for id_, problem in problems.items()}
        own = {id_: [*map(normalise, pair)] for id_, pair in pairs.items() if pair}
        of = await self.view.embedder.embed_distinct(t for pair in own.values() for t in pair)
        return {id_: float(of[ours] @ of[theirs]) for id_, (ours, theirs) in own.items()}

    def _match(self, found: StoredStep, apart: float | None, keywords_of: KeywordsOf) -> Match:
        source, position, vector = found
        state, own = halves(vector)
        cosines = [float(state @ self.state)]
        if apart is not None and source.is_state_of(position):
            cosines = [apart]
        cosines += [] if self.step is None else [float(own @ self.step)]
        score = similarity = min(sum(cosines) / len(cosines), 1)
        relevance, holds = relevance_of(similarity), frozenset[str]()
        if (asked := self.asked) and self.query.is_any_text:
            held = keywords_of(source.problem) | keywords_of(source.searchable(position))
            holds = asked.distinctive(held)
            score += _FOR_ALL_WORDS * asked.share(held) ** 2 + _FOR_CODES * asked.share(
                holds & asked.codes
            )
            cosine = _BETTER_HALF * max(cosines) + (1 - _BETTER_HALF) * min(cosines)
            relevance = asked.relevance(cosine, held)
        return Match(
            source,
            position,
            own,
            similarity=similarity,
            score=score,
            relevance=relevance,
            holds=holds,
        )


async def _by_keyword(
    view: View, scope: Scope, query: StepQuery
) -> tuple[Asked | None, list[StoredStep]]:
    """A state is found by its vector, unless it is too long for one."""
    if not query.is_any_text and len(query.state) <= LONG:
        return None, []
    reader, asked = view.store.steps(scope.tenant), Asked.read(query.state)
    count = _HOLDERS_READ_UNDER_A_FILTER if scope.is_filtered else _HOLDERS_READ
    sources, holders = await reader.holders(list(asked.shares), count)
    asked = asked.weighed({keyword: each.total for keyword, each in holders.items()}, sources)
    source_ids = _best_holders(asked, holders)
    if scope.is_filtered:
        admitted = await scope.versions(source_ids[:count])
        source_ids = [id_ for id_ in source_ids if id_ in admitted]
    read = await view.store.heads.sources(scope.tenant, source_ids[:_SOURCES_BY_KEYWORD])
    places = [
        (source, position)
        for source in read.values()
        if isinstance(source, StoredTrajectory)
        and (position := _best_position(source, asked, query.only)) is not None
    ]
    return asked, await reader.at(places)


def _best_holders(asked: Asked, holders: dict[str, Holders]) -> list[str]:
    shares: defaultdict[str, float] = defaultdict(float)
    for keyword, each in holders.items():
        for source_id in each.first:
            shares[source_id] += asked.shares[keyword]
    holding_a_code = {id_ for code in asked.codes for id_ in holders[code].first}
    worthy = [
        id_ for id_, share in shares.items() if share >= _LEAST_SHARE or id_ in holding_a_code
    ]
    return sorted(worthy, key=lambda id_: (-shares[id_], id_))


def _best_position(source: StoredTrajectory, asked: Asked, only: StepFilter) -> int | None:
    """The first step that holds the most of the query. All of them hold the problem."""
    positions = [n for n in range(len(source.steps)) if only.admits(source, n)]
    beyond_the_problem = asked.shares.keys() - keywords_in(source.problem)

    def share(position: int) -> float:
        text = source.searchable(position)
        return asked.share(beyond_the_problem & keywords_in(text))

    return (
        max(positions, key=share, default=None)
        if beyond_the_problem
        else next(iter(positions), None)
    )
