"""From a moment to the lines that are worth saying at it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from hippostream.advice.evidence import Evidence
from hippostream.advice.moment import Moment
from hippostream.advice.repairs import at_failure, earlier_repairs
from hippostream.advice.repetition import at_repetition
from hippostream.advice.start import at_start
from hippostream.advice.warnings import before_call
from hippostream.advice.wording import Line, fitted
from hippostream.models.embedder import Embedder

_MOST_CALLS = 4  # of those that were made at once


@dataclass(frozen=True)
class Chooser:
    evidence: Evidence
    embedder: Embedder

    async def lines(
        self, moment: Moment, told: Sequence[str], max_chars: int, tools: Collection[str] = ()
    ) -> list[Line]:
        """`told` is the advice that the run has had."""
        policy, lines = self.evidence.policy, []
        for found in await self._found(moment, tools):
            found = [line for line in found if line.item.runs >= policy.min_runs]
            is_told = [any(line.statement in text for text in told) for line in found]
            # Where the best has been said, or cannot be, the second best is only noise.
            if (
                found
                and not is_told[0]
                and (moment.trigger == "start" or fitted(found[:1], max_chars))
            ):
                lines.append([line for line, was in zip(found, is_told, strict=True) if not was])
        leading = [line for each in lines for line in each[:1]]
        return fitted([*leading, *(line for each in lines for line in each[1:])], max_chars)

    async def _found(self, moment: Moment, tools: Collection[str]) -> list[list[Line]]:
        """For each call that the moment is about, its lines, best first."""
        evidence, calls = self.evidence, moment.calls[:_MOST_CALLS]
        calls = [call for call in calls if evidence.shows(call)]
        if moment.trigger == "before_call":
            return [await before_call(evidence, call, moment) for call in calls]
        if moment.trigger == "repetition":
            return [await at_repetition(evidence, call) for call in calls]
        if moment.trigger == "start":
            tasks = await evidence.like_tasks(moment.task, self.embedder)
            return [await at_start(evidence, tasks, tools)]
        earlier = [await earlier_repairs(evidence, call) for call in calls]
        repaired = [(call, runs) for call, runs in zip(calls, earlier, strict=True) if runs]
        if not repaired:  # so nothing is embedded for an error that nobody repaired
            return []
        tasks = await evidence.like_tasks(moment.task, self.embedder)
        return [await at_failure(evidence, *each, moment.task, tasks) for each in repaired]
