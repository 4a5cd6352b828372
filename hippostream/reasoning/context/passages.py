"""Chooses the passages to put before the model, for one problem."""

from dataclasses import dataclass, field

from hippostream.memory import Memory, Recall
from hippostream.memory.recall.eligibility import Filter, Reader
from hippostream.memory.recall.passages import FoundPassage
from hippostream.memory.recall.relevance import NEARLY_RELATED, RELATED
from hippostream.reasoning.context.gate import holds_what_is_asked
from hippostream.schemas import Problem, Recalled

_AT_START = 5
_FOR_A_THOUGHT = 2
# A question that names a passage's subject is about it even when it is worded far from its text.
_NAMED_SUBJECT_BONUS = 0.15


@dataclass
class PassageChooser:
    memory: Memory
    problem: Problem
    min_similarity: float
    warnings: list[str]
    _given: set[str] = field(default_factory=set)

    async def for_problem(self) -> list[Recalled]:
        """One must bear on the problem. That of a second hop is related through the first."""
        found = await self._recall(self.problem.problem, _AT_START)
        related = [f for f in found if f.relevance >= RELATED or self._holds_what_is_asked(f)]
        if self.problem.memory != "facts":
            bears = any(self._is_similar(f) or self._holds_what_is_asked(f) for f in related)
            return self._give(related) if bears else []
        related = related or [each for each in found[:1] if each.relevance >= NEARLY_RELATED]
        if not related:
            lacking = "related passage" if found else "documents"
            self.warnings.append(f"the memory holds no {lacking}, so no facts were recalled")
        return self._give(related)

    async def for_thought(self, thought: str) -> list[Recalled]:
        """Those of the best passages for a step that the model has not seen."""
        if not self._given and not self.problem.interleave:
            return []
        found = await self._recall(thought, _FOR_A_THOUGHT)
        new = (each for each in found if each.id not in self._given)
        return self._give([f for f in new if f.relevance >= RELATED and self._is_similar(f)])

    async def _recall(self, text: str, limit: int) -> list[FoundPassage]:
        only = Filter(self.problem.where or {}, reader=Reader(self.problem.data_subject))
        return await self.memory.recall(Recall.graph, self.problem.tenant, text, limit, only) or []

    def _holds_what_is_asked(self, found: FoundPassage) -> bool:
        text = f"{found.passage.title or ''}\n{found.passage.text}"
        return holds_what_is_asked(text, self.problem.problem)

    def _is_similar(self, found: FoundPassage) -> bool:
        return found.similarity + _NAMED_SUBJECT_BONUS * found.is_named >= self.min_similarity

    def _give(self, found: list[FoundPassage]) -> list[Recalled]:
        first = len(self._given) + 1
        self._given.update(each.id for each in found)
        return [
            each.recalled.model_copy(update={"citation": number})
            for number, each in enumerate(found, start=first)
        ]
