"""Chooses the experience to put before the model, for one problem."""

from dataclasses import dataclass, field, replace

from hippostream.memory import Memory, Recall
from hippostream.memory.recall.eligibility import Filter, Reader
from hippostream.memory.recall.steps.match import Match
from hippostream.reasoning.context.gate import is_same_kind
from hippostream.reasoning.context.terms import knowing, open_terms
from hippostream.schemas import Problem
from hippostream.text.words import spelling_in

_CANDIDATES = 8
_LONGEST = 16_000  # characters; more costs more tokens than it can save
_MOST_DEFINITIONS = 5
_STEPS_BEFORE = 2
_STEPS_AFTER = 2
# A problem type only breaks near ties: a closer match of another type still wins.
_SAME_TYPE_BONUS = 0.03
_PARAPHRASE = 0.9  # a cosine from which two problems are of one kind, however they are put


@dataclass(frozen=True)
class Experience:
    """A recalled step, and the stretch of its trajectory that is shown with it."""

    match: Match
    start: int
    end: int

    @property
    def steps(self) -> list[str]:
        return self.match.source.told(self.start, self.end, failures=False)

    @property
    def reaches_the_answer(self) -> bool:
        return self.end >= len(self.match.source.steps)

    @property
    def length(self) -> int:
        source = self.match.source
        return len(source.problem) + len(source.answer or "") + sum(map(len, self.steps))

    def shows(self, match: Match) -> bool:
        same_source = match.source.id == self.match.source.id
        return same_source and self.start <= match.position < self.end


@dataclass
class ExperienceChooser:
    memory: Memory
    problem: Problem
    min_similarity: float
    warnings: list[str]
    given: list[Experience] = field(default_factory=list)
    _paraphrases: set[str] = field(default_factory=set)

    async def example(self) -> Experience | None:
        """The nearest whole trajectory."""
        tenant, problem = self.problem.tenant, self.problem.problem
        nearest = await self.memory.recall(
            Recall.examples, tenant, problem, _CANDIDATES, self._only
        )
        self._paraphrases = {m.source.id for m in nearest or () if m.similarity >= _PARAPHRASE}
        return self._best([_whole(match) for match in nearest or ()])

    async def random_example(self) -> Experience | None:
        seed = int(self.problem.content_hash, 16)
        match = await self.memory.recall(
            Recall.arbitrary_example, self.problem.tenant, seed, self._only
        )
        if not match or self._is_private(match) or _whole(match).length > _LONGEST:
            return None
        self.given.append(_whole(match))
        return self.given[-1]

    async def definitions(self) -> list[Experience]:
        """For each term that the problem leaves open, a step of any problem that knows it."""
        terms = open_terms(self.problem.problem)
        only = replace(self._only, reader=Reader(self.problem.data_subject))
        named = await self.memory.recall(Recall.steps_naming, self.problem.tenant, terms, only)
        found: list[Experience] = []
        for term, steps in (named or {}).items():
            step = knowing(term, steps)
            if not step or self._is_private(step) or self._has_shown(term):
                continue
            definition = _in_context(step)
            if sum(each.length for each in (*self.given, definition)) <= _LONGEST:
                self.given.append(definition)
                found.append(definition)
            if len(found) == _MOST_DEFINITIONS:
                break
        return found

    async def step_for(self, draft: str) -> Experience | None:
        """The nearest step to a draft, unless the model has seen it already."""
        tenant, problem = self.problem.tenant, self.problem.problem
        nearest = await self.memory.recall(
            Recall.similar_steps, tenant, problem, draft, _CANDIDATES, self._only
        )
        return self._best([_in_context(match) for match in nearest or ()])

    @property
    def _only(self) -> Filter:
        return Filter(self.problem.where or {})

    def _best(self, candidates: list[Experience]) -> Experience | None:
        close = [each for each in candidates if self._fits(each.match)]
        usable = [each for each in close if each.length <= _LONGEST]
        if close and not usable:
            self.warnings.append(f"experience was left out: it has over {_LONGEST:,} characters")
        if not usable:
            return None
        best = max(usable, key=self._preference)
        if any(each.shows(best.match) for each in self.given):
            return None
        self.given.append(best)
        return best

    def _has_shown(self, term: str) -> bool:
        return any(spelling_in(step, term) for each in self.given for step in each.steps)

    def _fits(self, match: Match) -> bool:
        if match.similarity < self.min_similarity or self._is_private(match):
            return False
        if self.problem.memory != "auto" or match.source.id in self._paraphrases:
            return True
        return is_same_kind(self.problem.problem, match.source.problem)

    def _is_private(self, match: Match) -> bool:
        """A model takes an example for its own past, and would repeat its calls and its data."""
        source, reader = match.source, Reader(self.problem.data_subject)
        return bool(source.turns) or not reader.may_see(self.problem.tenant, source)

    def _preference(self, candidate: Experience) -> float:
        wanted = self.problem.problem_type
        same_type = wanted is not None and candidate.match.source.problem_type == wanted
        return candidate.match.score + _SAME_TYPE_BONUS * same_type


def _whole(match: Match) -> Experience:
    return Experience(match, 0, len(match.source.steps))


def _in_context(match: Match) -> Experience:
    start = max(match.position - _STEPS_BEFORE, 0)
    return Experience(match, start, match.position + 1 + _STEPS_AFTER)
