"""From a problem to its answer."""

from typing import Any, NamedTuple

from hippostream.memory import Memory
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.models.llm import LLM
from hippostream.reasoning.budget import Budget, ProblemFailure
from hippostream.reasoning.context.chooser import ContextChooser
from hippostream.reasoning.context.experience import ExperienceChooser
from hippostream.reasoning.context.passages import PassageChooser
from hippostream.reasoning.loop import Listener, Loop
from hippostream.reasoning.signals import signals_for_one_model, stuck
from hippostream.schemas import Answer, Problem
from hippostream.settings import Settings
from hippostream.text.final_answer import final_answer, said, without_citations


class Solved(NamedTuple):
    answer: Answer
    examples: list[StoredTrajectory]
    """The trajectories that were recalled, as they were then."""


class Solver:
    def __init__(self, memory: Memory, llm: LLM, settings: Settings) -> None:
        self._memory = memory
        self._llm = llm
        self.model = llm.name
        self._settings = settings
        # A model is surer with an example before it, so each mode calibrates for itself.
        self._signals = {mode: signals_for_one_model() for mode in ("steps", "auto")}
        self._signals["facts"] = [stuck]

    async def solve(
        self,
        problem: Problem,
        problem_id: str,
        listener: Listener | None = None,
        *,
        llm: LLM | None = None,
        seconds_used: float = 0,
    ) -> Solved:
        """An answer, or a failed one that says why. Outages of the LLM are waited out.

        A caller that counts a problem's tries gives its own view of the LLM, and their time.
        """
        warnings: list[str] = []
        gate = self._settings.min_similarity
        experiences = ExperienceChooser(self._memory, problem, gate, warnings)
        passages = PassageChooser(self._memory, problem, gate, warnings)
        loop = Loop(
            problem=problem,
            llm=llm or self._llm,
            chooser=ContextChooser(problem.memory, experiences, passages, warnings),
            signals=self._signals.get(problem.memory, ()),
            budget=Budget(problem, self._settings.token_limit, seconds_used),
            stops_left=self._settings.max_recalls,
            warnings=warnings,
            listener=listener,
        )
        result: dict[str, Any]
        try:
            await loop.run()
            citations = {item.citation for step in loop.steps for item in step.recalled}
            final = without_citations(final_answer(loop.reply), citations)
            result = {"status": "answered", "answer": final, "reply": said(loop.reply)}
            result["finish_reason"] = "length" if loop.truncated else "stop"
        except ProblemFailure as failure:
            result = {"status": "failed", "error": failure.error}
        answer = Answer(
            problem_id=problem_id,
            tenant=problem.tenant,
            steps=loop.steps,
            usage=loop.budget.usage,
            model=self.model,
            warnings=list(dict.fromkeys(warnings)),
            **result,
        )
        return Solved(answer, [experience.match.source for experience in experiences.given])
