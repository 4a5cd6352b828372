"""Asks every case in every arm, through the real pipeline."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from hippostream.client import Client
from hippostream.evaluation.arms import ARMS
from hippostream.evaluation.cases import Case
from hippostream.evaluation.results import CaseResult, Conditions, ResultLog
from hippostream.outages import together
from hippostream.schemas import Problem


@dataclass(frozen=True)
class Evaluation:
    client: Client
    conditions: Conditions
    log: ResultLog

    def remaining(self, arms: Sequence[str], cases: Sequence[Case]) -> list[tuple[str, Case]]:
        return [(a, case) for a in arms for case in cases if (a, case.id) not in self.log.results]

    async def run(self, work: Sequence[tuple[str, Case]], progress: Callable[[], None]) -> None:
        queue = iter(work)
        async with together() as group:
            for _ in range(self.client.settings.concurrency):
                group.create_task(self._ask_in_turn(queue, progress))

    async def _ask_in_turn(
        self, queue: Iterator[tuple[str, Case]], progress: Callable[[], None]
    ) -> None:
        for arm, case in queue:
            started = time.monotonic()
            answer = await self.client.ask(self._problem(arm, case), timeout=None)
            seconds = time.monotonic() - started
            correct = await case.is_solved_by(answer)
            self.log.add(
                CaseResult(arm=arm, case=case.id, correct=correct, seconds=seconds, answer=answer)
            )
            progress()

    def _problem(self, arm: str, case: Case) -> Problem:
        """The expected answer is not sent, so nothing can ever be learned from it."""
        run = f"eval-{self.log.run}"
        return Problem(
            # After an interruption, the same id gets the answer that was already paid for.
            id=f"{run}-{arm}-{case.id}",
            tenant=run if ARMS[arm].on_empty_memory else self.conditions.tenant,
            problem=case.question,
            problem_type=case.problem_type,
            memory=ARMS[arm].memory,
            interleave=ARMS[arm].interleave,
            max_tokens=self.conditions.max_tokens,
            short_answer=True,
            in_trial=False,
        )
