"""One query's search for steps: by their vectors, by their keywords, and under its filter."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from hippostream.memory.model.centroids import Centroids
from hippostream.memory.model.trajectory import OUTCOME_RANKS, HeldTrajectory
from hippostream.memory.model.vectors import halves, step_vector, weighted_sum
from hippostream.memory.recall.eligibility import EligibleSources
from hippostream.memory.recall.relevance import QueryKeywords, relevance_of
from hippostream.memory.recall.steps.keyword_search import ByKeyword, by_keyword
from hippostream.memory.recall.steps.match import Match
from hippostream.memory.recall.view import View
from hippostream.memory.store.steps import StepFilter, StoredStep
from hippostream.models.embedder import Vector
from hippostream.runs.rendering import Cue
from hippostream.text.tasks import LONG, set_apart
from hippostream.text.words import normalise

_BETTER_HALF = 0.8  # a text that finds a step is mostly like its state or like itself, not both
_NEAR_STATE = 0.35  # a cosine
# What keywords add to a cosine.
_FOR_ALL_WORDS, _FOR_CODES = 0.6, 0.6


@dataclass(frozen=True)
class StepQuery:
    state: str
    step: str | None = None
    """If it is None, the search goes by the state alone."""
    only: StepFilter = field(default_factory=StepFilter)
    cue: Cue | None = None
    """A run's latest turns, if those are the state. They do not say what the problem was."""

    @property
    def is_any_text(self) -> bool:
        """It may be a problem, a step, a tool's error or a code, so it stands for both halves."""
        return self.step == self.state


@dataclass(frozen=True)
class StepSearch:
    view: View
    eligible: EligibleSources
    query: StepQuery
    state: Vector
    step: Vector | None = None
    asked: QueryKeywords | None = None
    by_keyword: Sequence[StoredStep] = ()
    shards: Sequence[int] = ()
    """Their vectors are searched first. There are none if the query cannot be routed."""
    _eligible_steps: list[tuple[str, int]] = field(default_factory=list)
    _matches: dict[tuple[str, int], Match] = field(default_factory=dict)
    """They are kept so that a wider search scores only what it adds."""

    @classmethod
    async def begin(cls, view: View, eligible: EligibleSources, query: StepQuery) -> Self:
        recipe = view.store.generation.recipe
        of_state = recipe.state(query.cue or Cue(query.state))
        of_step = recipe.step(query.step) if query.step and not query.is_any_text else {}

        async def look_up() -> tuple[Centroids | None, ByKeyword]:
            centroids = None if query.cue else await view.store.centroids(eligible.tenant).read()
            if not query.is_any_text and len(query.state) <= LONG:
                return centroids, ByKeyword()  # a state is found by its vector, if it fits in one
            return centroids, await by_keyword(
                view.store, eligible, query.state, query.only, is_routed=bool(centroids)
            )

        embedding = view.embedder.embed_distinct([*of_state, *of_step])
        embedded, (centroids, held) = await asyncio.gather(embedding, look_up())
        state = weighted_sum(of_state, embedded)
        own = state if query.is_any_text else weighted_sum(of_step, embedded) if of_step else None
        shards = centroids.near(state, held.leanings) if centroids else ()
        return cls(view, eligible, query, state, own, held.asked, held.steps, shards)

    async def nearest(self, count: int, *, past_the_crowd: bool = False) -> list[Match]:
        """The best first. They are fewer than `count` only if there are no more."""
        near = await self._near(count, past_the_crowd)
        shown = (each for each in (*self.by_keyword, *near) if self.eligible.shows(each.source))
        found = {(each.source.id, each.position): each for each in shown}
        new = {key: each for key, each in found.items() if key not in self._matches}
        apart = await self._cosines_set_apart(list(new.values()))
        for key, each in new.items():
            self._matches[key] = self._match(each, apart.get(each.source.id))
        matches = [self._matches[key] for key in found]
        matches.sort(
            key=lambda m: (-m.score, OUTCOME_RANKS[m.source.outcome], m.source.id, m.position)
        )
        return matches

    async def _near(self, count: int, past_the_crowd: bool) -> list[StoredStep]:
        reader, only = self.eligible.steps, self.query.only
        vector = step_vector(
            self.state, np.zeros_like(self.state) if self.step is None else self.step
        )
        widened = self.eligible.widened(count)
        search = partial(reader.nearest, vector, widened, only, past_the_crowd=past_the_crowd)
        nearest = await search(self.shards)
        if self.shards and (len(nearest) < widened or not self._is_near(nearest[0])):
            nearest = await search()
        if not self.eligible.is_filtered:
            return nearest
        admitted = await self.eligible.versions(each.source.id for each in nearest)
        found = [
            each
            for each in nearest
            if each.source.id in admitted and self.eligible.shows(each.source)
        ]
        return found if len(found) >= count else found + await self._nearest_eligible(vector, count)

    def _is_near(self, found: StoredStep) -> bool:
        """If the best of a few shards is not, the query is unlike the problems that divide them."""
        state, _ = halves(found.vector)
        return bool(state @ self.state >= _NEAR_STATE)

    async def _nearest_eligible(self, vector: bytes, count: int) -> list[StoredStep]:
        reader = self.eligible.steps
        if not self._eligible_steps:
            source_ids = await self.eligible.maybe_shown()
            self._eligible_steps.extend(
                await reader.nearest_among(source_ids, vector, self.query.only)
            )
        positions: list[tuple[HeldTrajectory, int]] = []
        start = 0
        # The pages grow, since the reader may be shown none of them.
        while len(positions) < count and (page := self._eligible_steps[start : 2 * start + count]):
            shown = await self.eligible.shown({id_ for id_, _ in page})
            # A source may have changed since it was searched.
            positions += [
                (shown[id_], n) for id_, n in page if id_ in shown and n < len(shown[id_].steps)
            ]
            start += len(page)
        return await reader.at(positions[:count])

    async def _cosines_set_apart(self, steps: Sequence[StoredStep]) -> dict[str, float]:
        """Scores a problem that shares most of its text with the query's by what differs."""
        problems = {
            s.source.id: s.source.problem for s in steps if s.source.is_state_of(s.position)
        }
        pairs = {id_: set_apart(self.query.state, problem) for id_, problem in problems.items()}
        if not (own := {id_: [*map(normalise, pair)] for id_, pair in pairs.items() if pair}):
            return {}
        of = await self.view.embedder.embed_distinct(t for pair in own.values() for t in pair)
        return {id_: float(of[ours] @ of[theirs]) for id_, (ours, theirs) in own.items()}

    def _match(self, found: StoredStep, apart: float | None) -> Match:
        source, position, vector = found
        state, own = halves(vector)
        cosines = [float(state @ self.state)]
        if apart is not None and source.is_state_of(position):
            cosines = [apart]
        cosines += [] if self.step is None else [float(own @ self.step)]
        score = similarity = min(sum(cosines) / len(cosines), 1)
        relevance, holds = relevance_of(similarity), frozenset[str]()
        if (asked := self.asked) and self.query.is_any_text:
            held = asked.held_by(source.problem) | asked.held_by(source.searchable(position))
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
