"""At a failure: what repaired this kind of error in like states, and how often.

Each earlier run weighs as much as its state is like this one. The best repair comes first. It was
made for another task, so the calls that follow are those that add the names which this run is
likeliest to need: the ones that like runs ended up with, and that resemble what it has tried.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from hippostream.advice import wording
from hippostream.advice.evidence import Evidence
from hippostream.advice.wording import Line
from hippostream.memory.model.precedent import Postings, Precedent, Terms, item_of
from hippostream.text.calls.outline import MaskedCall
from hippostream.text.calls.repairs import likeness

_RUNS_A_TERM = 12
_FAR_TASK = 0.1  # how much less alike than the last of the nearest tasks any other is taken to be
_LEAST_FIT = 0.55
_TEMPERATURE = 0.12
_UNLIKE_WORD = 0.025  # the worth of a word that resembles nothing in the run, against 1
_LEAST_GAIN = 0.02  # of the best call's
_MOST_CALLS = 16


@dataclass(frozen=True)
class _Candidate:
    source_id: str
    call: MaskedCall
    weight: float
    repairs: MaskedCall | None
    """The failure, of the kind at hand, whose job it did."""

    @cached_property
    def names(self) -> set[str]:
        return _names(self.call)

    @cached_property
    def term(self) -> str:
        return Terms.repair(self.repairs, self.call) if self.repairs else Terms.call(self.call)


async def earlier_repairs(evidence: Evidence, failed: MaskedCall) -> list[Postings]:
    """The runs that repaired this kind of error. Empty if none did."""
    terms = [Terms.repaired(failed, word) for word in ("", *sorted(failed.blamed))]
    found = await evidence.precedents.postings(terms, _RUNS_A_TERM)
    return [each for each in found.values() if each.runs]


async def at_failure(
    evidence: Evidence,
    failed: MaskedCall,
    earlier: list[Postings],
    task: str,
    tasks: dict[str, float],
) -> list[Line]:
    """`tasks` are the nearest to this run's, each with its cosine."""
    met, repaired = Terms.failure(failed), Terms.repaired(failed)
    runs = await evidence.runs_of_tasks(tasks, earlier)
    far = min(tasks.values(), default=0) - _FAR_TASK
    found = [
        each
        for source_id, run in runs.items()
        for each in _candidates(evidence, source_id, run, failed, tasks.get(run.task, far))
        if evidence.shows(each.call)
    ]
    counts = await evidence.counts([met, repaired, *(each.term for each in found)])
    found = [each for each in found if counts[each.term] >= evidence.policy.min_runs]
    return [
        wording.repaired(
            item_of(each.call, each.source_id, counts[each.term], each.repairs),
            each.repairs,
            counts[met],
            counts[repaired],
        )
        for each in _best_first(found, _worth_of_words(found, failed, task))
    ]


def _candidates(
    evidence: Evidence, source_id: str, run: Precedent, failed: MaskedCall, cosine: float
) -> Iterator[_Candidate]:
    """A run's repairs, and the last call of the same tool that worked."""
    tried = [call for call in run.calls if call.tool == failed.tool]
    nearest = max((likeness(call.words, failed.words) for call in tried), default=0)
    has_met_it = any(call.error == failed.error for call in tried)
    if not tried or ((fit := cosine + nearest) < _LEAST_FIT and not has_met_it):
        return
    calls: dict[str, tuple[MaskedCall, MaskedCall | None]] = {}
    for call in [call for call in tried if call.error is None][-1:]:
        calls[call.text] = call, None
    for call, repair in run.failures:
        if repair and (call.tool, call.template) == (failed.tool, failed.template):
            calls[repair.text] = repair, call
        elif repair and call.tool == repair.tool == failed.tool:
            calls.setdefault(repair.text, (repair, None))
    for call, repairs in calls.values():
        weight = math.exp((fit + evidence.bonus(run, call)) / _TEMPERATURE)
        yield _Candidate(source_id, call, weight, repairs)


def _worth_of_words(found: list[_Candidate], failed: MaskedCall, task: str) -> dict[str, float]:
    weights: defaultdict[str, dict[str, float]] = defaultdict(dict)
    tried = _names(failed)
    for each in found:
        for word in each.names - tried:
            weights[word][each.source_id] = each.weight
    known = _trigrams([*failed.words, task.lower()])
    worth = {}
    for word, of_runs in weights.items():
        own = _trigrams([word])
        resemblance = len(own & known) / len(own) if own else 0
        worth[word] = math.sqrt(sum(of_runs.values())) * (_UNLIKE_WORD + resemblance**4)
    return worth


def _best_first(found: list[_Candidate], worth: Mapping[str, float]) -> list[_Candidate]:
    support: defaultdict[str, float] = defaultdict(float)
    for each in found:
        support[each.call.text] += each.weight if each.repairs else 0
    unshown = set(worth)

    def gain(each: _Candidate) -> float:
        return sum(map(worth.__getitem__, each.names & unshown)) / math.sqrt(len(each.call.text))

    found = sorted(found, key=lambda each: (not each.repairs, -each.weight))
    if not found or not found[0].repairs:
        return []
    most = max(map(gain, found))
    chosen = [max(found, key=lambda each: support[each.call.text] * (1 + gain(each) / (most or 1)))]
    while len(chosen) < _MOST_CALLS:
        unshown -= chosen[-1].names
        found = [each for each in found if gain(each) > _LEAST_GAIN * most]  # a gain only falls
        if not found:
            break
        chosen.append(max(found, key=gain))
    return chosen


def _names(call: MaskedCall) -> set[str]:
    return {word for word in call.words if "." not in word and len(word) > 2}


def _trigrams(texts: Iterable[str]) -> set[str]:
    padded = (f" {part} " for text in texts for part in re.findall(r"[^\W_]+", text))
    return {part[n : n + 3] for part in padded for n in range(len(part) - 2)}
