"""Solves one problem: recall an example, ask the LLM, and record what was used."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from hippostream.memory.recall import Recall
from hippostream.memory.splitting import split_steps
from hippostream.memory.store import Match
from hippostream.models.llm import LLM, Completion, PromptRefused, PromptTooLong
from hippostream.outages import outlast
from hippostream.reasoning.final_answer import final_answer
from hippostream.reasoning.prompts import solving_prompt
from hippostream.schemas import Answer, AnswerStep, Error, Problem, Usage

_CANDIDATES = 4
_LONGEST_EXAMPLE = 16_000  # characters; a longer one costs more tokens than it can save
# A problem type only breaks near ties: a close problem of another type still wins.
_SAME_TYPE_BONUS = 0.03


class _Failure(Exception):
    def __init__(self, code: str, message: str, *, retryable: bool = False) -> None:
        self.error = Error(code=code, message=message, retryable=retryable)


@dataclass(frozen=True)
class Solver:
    recall: Recall
    llm: LLM
    max_tokens: int
    min_similarity: float

    async def solve(self, problem: Problem, problem_id: str) -> Answer:
        """An answer, or a failed one that says why. Outages are waited out."""
        attempt = _Attempt(self, problem)
        result: dict[str, Any]
        try:
            reply = await attempt.run()
            steps = attempt.steps(reply)
            result = {"status": "answered", "answer": final_answer(reply), "steps": steps}
        except _Failure as failure:
            result = {"status": "failed", "error": failure.error}
        return Answer(
            problem_id=problem_id,
            tenant=problem.tenant,
            usage=attempt.usage,
            model=self.llm.name,
            warnings=attempt.warnings,
            **result,
        )


class _Attempt:
    """The work on one problem, and what it has used so far."""

    def __init__(self, solver: Solver, problem: Problem) -> None:
        self._solver = solver
        self._problem = problem
        self._example: Match | None = None
        self.usage = Usage()
        self.warnings: list[str] = []

    async def run(self) -> str:
        self._check_expiry()
        if self._problem.memory == "facts":
            self.warnings.append("the memory holds no documents, so no facts were recalled")
        elif self._problem.memory != "off":
            self._example = await outlast(self._find_example)
        completion = await outlast(self._complete_in_time)
        self.usage = Usage(
            prompt_tokens=completion.prompt_tokens,
            completion_tokens=completion.completion_tokens,
            llm_calls=1,
        )
        if completion.truncated:
            self.warnings.append("the reply was cut off at the token limit")
        if not completion.text.strip():
            raise _Failure("empty_reply", "the LLM replied with no text", retryable=True)
        return completion.text

    def steps(self, reply: str) -> list[AnswerStep]:
        steps = [AnswerStep(text=text) for text in split_steps(reply)]
        if self._example:
            recalled = [self._example.recalled]
            steps[0] = AnswerStep(text=steps[0].text, trigger="start", recalled=recalled)
        return steps

    async def _find_example(self) -> Match | None:
        problem = self._problem
        nearest = await self._solver.recall.examples(problem.tenant, problem.problem, _CANDIDATES)
        close = [match for match in nearest if match.similarity >= self._solver.min_similarity]
        usable = [match for match in close if _length(match) <= _LONGEST_EXAMPLE]
        if close and not usable:
            self.warnings.append(
                f"the recalled example was left out: it has over {_LONGEST_EXAMPLE:,} characters"
            )
        return max(usable, key=self._preference, default=None)

    def _preference(self, match: Match) -> float:
        wanted = self._problem.problem_type
        same_type = wanted is not None and match.source.problem_type == wanted
        return match.similarity + _SAME_TYPE_BONUS * same_type

    async def _complete_in_time(self) -> Completion:
        """Called anew after an outage, which therefore does not count against the timeout."""
        self._check_expiry()
        try:
            async with asyncio.timeout(self._problem.timeout_s):
                return await self._complete()
        except TimeoutError:
            message = f"no answer within timeout_s, {self._problem.timeout_s:g} s"
            raise _Failure("timeout", message, retryable=True) from None
        except PromptRefused as refusal:
            raise _Failure(refusal.code, str(refusal)) from None

    async def _complete(self) -> Completion:
        example = self._example.source if self._example else None
        prompt = solving_prompt(self._problem.problem, example)
        max_tokens = self._problem.max_tokens or self._solver.max_tokens
        try:
            return await self._solver.llm.complete(prompt, max_tokens)
        except PromptTooLong:
            if not self._example:
                raise
        self._example = None
        self.warnings.append("the recalled example was left out: the model's window is too small")
        return await self._complete()

    def _check_expiry(self) -> None:
        expires_at = self._problem.expires_at
        if expires_at and expires_at <= datetime.now(UTC):
            raise _Failure("expired", f"the problem expired at {expires_at.isoformat()}")


def _length(example: Match) -> int:
    source = example.source
    return len(source.problem) + len(source.answer or "") + sum(map(len, source.steps))
