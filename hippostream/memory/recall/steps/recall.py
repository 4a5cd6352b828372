"""Finds experience for a text, for a new problem, or for a run so far."""

import asyncio
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from hippostream.memory.model.trajectory import Opening
from hippostream.memory.recall.eligibility import EVERYTHING, EligibleSources, Filter
from hippostream.memory.recall.order import FEWEST_COMPARED, levelled, newer_first
from hippostream.memory.recall.steps.match import Match
from hippostream.memory.recall.steps.naming import naming
from hippostream.memory.recall.steps.search import StepQuery, StepSearch
from hippostream.memory.recall.steps.variety import folded, shared_out, within_shares
from hippostream.memory.recall.view import View, wider_and_wider
from hippostream.memory.store.steps import StepFilter
from hippostream.runs.rendering import RenderedRun

_ANY, _CORRECT = StepFilter(), StepFilter(["correct"])
_NOT_FAILED = StepFilter(["correct", "unknown"])
_EXAMPLES = replace(_CORRECT, openings=[Opening.OF_THE_PROBLEM])
_REQUESTS = [Opening.OF_THE_PROBLEM, Opening.OF_A_LATER_REQUEST]
_MOVES_COMPARED = 16
_CHOSEN_AMONG = 32
_MOST_ATTEMPTS = 3  # at a varied list, each with four times the candidates
_AS_NEW_WITHIN = 3_600_000  # ms; among runs of one import, the order of the rows says nothing
_CALL_MARGIN = 0.25
_VOTING_TEMPERATURE = 0.03

_Adjust = Callable[[Match], Match]


class StepRecall(View):
    async def steps(
        self,
        tenant: str,
        text: str,
        limit: int,
        *,
        correct_only: bool = False,
        only: Filter = EVERYTHING,
        min_relevance: float = 0,
    ) -> list[Match]:
        """The steps nearest to a text, which may be a problem, a step, a tool's error or a code."""
        query = StepQuery(text, text, _CORRECT if correct_only else _ANY)
        return await self._varied(
            EligibleSources(self.store, tenant, only), query, limit, min_relevance
        )

    async def next_steps(
        self,
        tenant: str,
        run: RenderedRun,
        limit: int,
        *,
        correct_only: bool = False,
        only: Filter = EVERYTHING,
        min_relevance: float = 0,
    ) -> list[Match]:
        """What was done next in states like the run's. Never a step of a run that failed."""
        eligible, wanted = (
            EligibleSources(self.store, tenant, only),
            _CORRECT if correct_only else _NOT_FAILED,
        )
        if not run.steps:
            query = StepQuery(run.problem, only=replace(wanted, openings=_REQUESTS))
            return await self._varied(eligible, query, limit, min_relevance)
        if run.turns or run.heard:
            cue = run.cue
            query = StepQuery(cue.text, only=wanted, cue=cue)
            return await self._varied(eligible, query, limit, min_relevance, votes=True)
        query = StepQuery(run.problem, run.steps[-1], wanted)
        return await self._varied(eligible, query, limit, min_relevance, _following)

    async def examples(
        self, tenant: str, problem: str, limit: int, only: Filter = EVERYTHING
    ) -> list[Match]:
        """The first steps of the correct trajectories whose problems are nearest to this one."""
        return await self._best(
            EligibleSources(self.store, tenant, only), StepQuery(problem, only=_EXAMPLES), limit
        )

    async def similar_steps(
        self, tenant: str, problem: str, draft: str, limit: int, only: Filter = EVERYTHING
    ) -> list[Match]:
        """Correct steps that are like the draft, and were taken in a problem like this one."""
        return await self._best(
            EligibleSources(self.store, tenant, only), StepQuery(problem, draft, _CORRECT), limit
        )

    async def steps_naming(
        self, tenant: str, terms: Sequence[str], only: Filter = EVERYTHING
    ) -> dict[str, list[Match]]:
        """For each term, the correct steps that name it as their problems do, the newest first."""
        found = await naming(EligibleSources(self.store, tenant, only), terms)
        weighed = await self.store.verdicts.weighed(tenant, [*chain(*found.values())])
        kept = {match.id for match in weighed}
        return {term: [m for m in matches if m.id in kept] for term, matches in found.items()}

    async def arbitrary_example(
        self, tenant: str, seed: int, only: Filter = EVERYTHING
    ) -> Match | None:
        """A correct trajectory that is chosen with no regard to any problem, as a control."""
        direction = np.random.default_rng(seed).normal(size=len(self.store.generation.probe))
        eligible, query = EligibleSources(self.store, tenant, only), StepQuery("", only=_EXAMPLES)
        search = StepSearch(self, eligible, query, direction.astype(np.float32))
        offered = await self._offered(search, await search.nearest(_CHOSEN_AMONG))
        if not (nearest := await eligible.dated(offered)):
            return None
        return replace(random.Random(seed).choice(nearest), similarity=0, score=0, relevance=0)

    async def _best(self, eligible: EligibleSources, query: StepQuery, limit: int) -> list[Match]:
        search = await StepSearch.begin(self, eligible, query)
        for count in wider_and_wider(limit):
            matches = await self._offered(search, found := await search.nearest(count))
            if len(matches) >= limit or len(found) < count:
                break
        return await eligible.dated(matches[:limit])

    async def _varied(
        self,
        eligible: EligibleSources,
        query: StepQuery,
        limit: int,
        min_relevance: float,
        adjust: _Adjust = lambda match: match,
        *,
        votes: bool = False,
    ) -> list[Match]:
        search = await StepSearch.begin(self, eligible, query)
        pool = max(limit, FEWEST_COMPARED)
        counts = wider_and_wider(max(pool, _MOVES_COMPARED // 2) if votes else pool)
        for attempt, count in enumerate(islice(counts, _MOST_ATTEMPTS)):
            found = await search.nearest(count, past_the_crowd=attempt > 0)
            relevant = [each for each in found if each.relevance >= min_relevance]
            matches = await self._offered(search, map(adjust, relevant))
            varied = folded(_call_first(matches) if votes else matches)
            if within_shares(varied, limit) >= limit or len(relevant) < count:
                break
        chosen = shared_out(varied, limit, pool)
        dated, counts_of = await asyncio.gather(
            eligible.dated(chosen), self._repeats(eligible, chosen)
        )
        counted = [replace(m, count=max(m.count, counts_of.get(m.gist, 0))) for m in dated]
        leader, others = counted[:votes], counted[votes:]
        return levelled([*leader, *newer_first(others, query.state, _AS_NEW_WITHIN)][:limit])

    async def _offered(self, search: StepSearch, found: Iterable[Match]) -> list[Match]:
        matches = _with_repairs(found, failures=search.query.only == _ANY)
        return await self.store.verdicts.weighed(search.eligible.tenant, list(matches))

    async def _repeats(self, eligible: EligibleSources, matches: list[Match]) -> dict[str, int]:
        """How many sources have each gist. Under a filter, only those that were found count."""
        if eligible.is_filtered:
            return {}
        _, holders = await eligible.steps.keywords.counts([m.gist for m in matches])
        return {gist: each.total for gist, each in holders.items()}


def _call_first(matches: list[Match]) -> list[Match]:
    """Replies outnumber calls, and say less of what to do. So the calls that are near vote.

    The best call of the tool that wins leads: the best of all is often so by a mere detail.
    """
    calls: defaultdict[str, list[Match]] = defaultdict(list)
    for match in matches[:_MOVES_COMPARED]:
        tool = match.source.turn(match.position).tool
        if tool and matches[0].score - match.score <= _CALL_MARGIN:
            calls[tool].append(match)
    if not calls:
        return matches
    [call, *_] = max(calls.values(), key=_votes)
    return [call, *(each for each in matches if each is not call)]


def _votes(calls: list[Match]) -> float:
    return sum(math.exp(call.score / _VOTING_TEMPERATURE) for call in calls)


def _following(match: Match) -> Match:
    """A last step has none, and stands for itself."""
    if match.source.turn(match.position).failed:
        return match
    return match.moved_to(min(match.position + 1, len(match.source.steps) - 1))


def _with_repairs(matches: Iterable[Match], *, failures: bool) -> Iterator[Match]:
    """The step that repaired a failed action comes before it, or in place of it."""
    seen: set[tuple[str, int]] = set()
    for match in matches:
        repair = match.source.repair(match.position)
        offered = [match.moved_to(repair)] if repair else []
        offered += [match] if failures or not match.source.turn(match.position).failed else []
        for each in offered:
            if (step := (each.source_id, each.position)) not in seen:
                seen.add(step)
                yield each
