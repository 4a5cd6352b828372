"""From a problem to its answer: what each memory mode means."""

from typing import Any

from hippostream.memory.recall import Recall
from hippostream.models.llm import LLM
from hippostream.outages import outlast
from hippostream.reasoning.budget import Budget, Failure
from hippostream.reasoning.experience import Advisor, Experience
from hippostream.reasoning.final_answer import final_answer
from hippostream.reasoning.loop import Loop
from hippostream.reasoning.signals import signals_for_one_model
from hippostream.schemas import Answer, Mode, Problem
from hippostream.settings import Settings


class Solver:
    def __init__(self, recall: Recall, llm: LLM, settings: Settings) -> None:
        self._recall = recall
        self._llm = llm
        self._settings = settings
        # A model is surer with an example before it, so each mode calibrates for itself.
        self._signals = {mode: signals_for_one_model() for mode in ("steps", "auto")}

    async def solve(self, problem: Problem, problem_id: str) -> Answer:
        """An answer, or a failed one that says why. Outages of the LLM are waited out."""
        await outlast(self._recall.store.require_live)
        warnings: list[str] = []
        loop = Loop(
            problem=problem.problem,
            llm=self._llm,
            advisor=Advisor(self._recall, problem, self._settings.min_similarity, warnings),
            signals=self._signals.get(problem.memory, ()),
            budget=Budget(problem, self._settings.max_tokens),
            stops_left=self._settings.max_recalls,
            warnings=warnings,
        )
        result: dict[str, Any]
        try:
            await loop.run(await _first_example(loop, problem.memory))
            result = {"status": "answered", "answer": final_answer(loop.reply)}
        except Failure as failure:
            result = {"status": "failed", "error": failure.error}
        return Answer(
            problem_id=problem_id,
            tenant=problem.tenant,
            steps=loop.steps,
            usage=loop.budget.usage,
            model=self._llm.name,
            warnings=list(dict.fromkeys(warnings)),
            **result,
        )


async def _first_example(loop: Loop, mode: Mode) -> Experience | None:
    match mode:
        case "task" | "auto":
            return await loop.consult(loop.advisor.example())
        case "random":
            return await loop.consult(loop.advisor.random_example())
        case "facts":
            loop.warnings.append("the memory holds no documents, so no facts were recalled")
    return None
