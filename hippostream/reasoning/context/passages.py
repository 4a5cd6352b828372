"""Chooses the passages to put before the model, for one problem."""

from dataclasses import dataclass, field

from hippostream.memory import Memory, Recall
from hippostream.memory.recall.passages import Found
from hippostream.memory.recall.scope import Filter, Reader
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
        """All or none: the passage of a second hop need not resemble the question."""
        found = await self._recall(self.problem.problem, _AT_START)
        if self.problem.memory != "facts":
            return self._give(found) if any(map(self._bears_on_problem, found)) else []
        if not found:
            self.warnings.append("the memory holds no documents, so no facts were recalled")
        return self._give(found)

    async def for_thought(self, thought: str) -> list[Recalled]:
        """Those of the best passages for a step that the model has not seen."""
        if not self._given and not self.problem.interleave:
            return []
        found = await self._recall(thought, _FOR_A_THOUGHT)
        return self._give([f for f in found if f.id not in self._given and self._is_relevant(f)])

    async def _recall(self, text: str, limit: int) -> list[Found]:
        only = Filter(self.problem.where or {}, reader=Reader(self.problem.data_subject))
        return await self.memory.recall(Recall.graph, self.problem.tenant, text, limit, only) or []

    def _bears_on_problem(self, found: Found) -> bool:
        text = f"{found.passage.title or ''}\n{found.passage.text}"
        return self._is_relevant(found) or holds_what_is_asked(text, self.problem.problem)

    def _is_relevant(self, found: Found) -> bool:
        return found.similarity + _NAMED_SUBJECT_BONUS * found.is_named >= self.min_similarity

    def _give(self, found: list[Found]) -> list[Recalled]:
        first = len(self._given) + 1
        self._given.update(each.id for each in found)
        return [
            each.recalled.model_copy(update={"citation": number})
            for number, each in enumerate(found, start=first)
        ]
