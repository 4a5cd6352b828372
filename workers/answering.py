"""Gives each problem one answer, and keeps no answer that rests on a retracted source."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from hippostream.errors import Outage
from hippostream.kafka.records import Record
from hippostream.memory import Memory
from hippostream.memory.model.head import Head
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.model.utility import group_of
from hippostream.memory.store.side.answers import StoredAnswer
from hippostream.memory.store.store import Store
from hippostream.models.probing import ProbedLLM
from hippostream.outages import impatiently, retry_outages
from hippostream.reasoning.budget import ProblemFailure
from hippostream.reasoning.solver import Solved, Solver
from hippostream.schemas import Problem
from hippostream.settings import Settings
from hippostream.workers.masking import Masking
from hippostream.workers.tries import TriedLLM, Tries
from hippostream.workers.waiting_caller import WaitingCaller

_ROUNDS_WITH_MEMORY = 3


@dataclass(frozen=True)
class Answering:
    memory: Memory
    solver: Solver
    llm: ProbedLLM
    settings: Settings

    @property
    def masking(self) -> Masking:
        return Masking(self.memory.redactor)

    async def answer(
        self, problem: Problem, masked: Problem, problem_id: str, record: Record, tries: Tries
    ) -> StoredAnswer:
        """The stored answer that binds this record, which may be to another problem.

        Raises `PromptFailed` if the problem is to be tried again after a pause.
        """
        tenant, rounds = problem.tenant, 0
        require_wanted = partial(self._require_wanted, problem, record)
        llm = TriedLLM(self.llm, tries, problem.timeout_s, require_wanted)
        stored = await retry_outages(self.memory.answers.get, tenant, problem_id)
        if stored and stored.answer.status != "answered" and stored.record != record.position:
            stored = None  # a failure binds only the record that it came from
        while True:
            # An answer is stored before its sources are read, and a tombstone before the answers
            # are, so whichever comes second sees the other.
            if stored and await self._stands(tenant, stored):
                return stored
            if stored:
                await retry_outages(self.memory.answers.drop, tenant, stored)
            rounds += 1
            solved = await self._solve(masked, problem_id, llm, rounds <= _ROUNDS_WITH_MEMORY)
            stored = await self._prepare(problem, masked, record, solved)
            if stored and stored.asked_at < stored.floor:  # its tenant or its asker has gone since
                return stored
            if stored:
                ttl_s = self.settings.answer_ttl_s
                stored = await retry_outages(self.memory.answers.save, tenant, stored, ttl_s)

    async def _solve(
        self, problem: Problem, problem_id: str, llm: TriedLLM, with_memory: bool
    ) -> Solved:
        in_trial = problem.in_trial and problem.memory not in ("off", "random")
        group = group_of(problem.tenant, problem_id, self.settings.control_share * in_trial)
        if group == "control" or not with_memory:
            problem = problem.model_copy(update={"memory": "off"})
        solving = partial(
            self.solver.solve, problem, problem_id, llm=llm, seconds_used=llm.tries.seconds
        )
        answer, examples = await (
            WaitingCaller(solving, llm.name, self.memory, problem, problem_id).solve()
            if problem.caller
            else solving()
        )
        answer = self.masking.answer(answer)
        skipped = [] if with_memory else ["what was recalled was being retracted, and was left out"]
        changes = {"group": group, "warnings": answer.warnings + skipped}
        return Solved(answer.model_copy(update=changes), examples)

    async def _prepare(
        self, problem: Problem, masked: Problem, record: Record, solved: Solved
    ) -> StoredAnswer | None:
        """None if a source has gone while the LLM worked."""
        answer = solved.answer
        source_ids = sorted({item.source_id for item in answer.recalled})
        floor, heads = await self._read(problem.tenant, source_ids)
        if not all(source_id in heads and heads[source_id].live for source_id in source_ids):
            return None
        revived = {source_id for source_id, head in heads.items() if head.retracted}
        is_current = partial(self.memory.read, _is_current, problem.tenant, solved, revived)
        if revived and not await retry_outages(is_current):
            return None
        sources = {source_id: head.dated_at for source_id, head in heads.items()}
        if pseudonym := problem.pseudonym:  # so that it goes when its asker is forgotten
            sources[pseudonym] = record.logged_at
            if await self._is_withdrawn(problem, record):
                floor = max(floor, record.logged_at + 1)
        return StoredAnswer(
            answer=answer.model_copy(update={"metadata": masked.metadata}),
            problem=masked.problem,
            problem_type=problem.problem_type,
            problem_hash=problem.content_hash,
            expected_answer=masked.expected_answer,
            record=record.position,
            asked_at=record.logged_at,
            learnable=self.settings.learn and problem.stands_alone,
            floor=floor,
            sources=sources,
        )

    async def _require_wanted(self, problem: Problem, record: Record) -> None:
        """A Redis that is away stops no call."""
        with suppress(Outage), impatiently():
            if await self._is_withdrawn(problem, record):
                raise ProblemFailure(
                    "retracted", "its tenant was removed, or its data subject forgotten"
                )

    async def _is_withdrawn(self, problem: Problem, record: Record) -> bool:
        """Whether its tenant or its asker has gone since it was published."""
        floor, askers = await self._read(problem.tenant, list(filter(None, [problem.pseudonym])))
        asked_at = record.logged_at
        return asked_at < floor or any(asker.ends(asked_at) for asker in askers.values())

    async def _stands(self, tenant: str, stored: StoredAnswer) -> bool:
        floor, heads = await self._read(tenant, list(stored.sources))
        is_retracted = any(head.ends(stored.sources[name]) for name, head in heads.items())
        return stored.floor >= floor and not is_retracted

    async def _read(self, tenant: str, source_ids: list[str]) -> tuple[int, dict[str, Head]]:
        read = self.memory.read_what_is_left  # after an eviction, problems are still answered
        return await retry_outages(read, _floor_and_heads, tenant, source_ids) or (0, {})


async def _floor_and_heads(
    store: Store, tenant: str, ids: list[str]
) -> tuple[int, dict[str, Head]]:
    read = await store.heads.read([(tenant, each) for each in ids])
    floor = max(each.floor for each in read) if read else await store.heads.floor(tenant)
    return floor, {each.identity[1]: each.head for each in read}


async def _is_current(store: Store, tenant: str, solved: Solved, revived: set[str]) -> bool:
    """Whether what was recalled of these is from the versions that followed their retraction."""
    for example in (each for each in solved.examples if each.id in revived):
        now = await store.source(tenant, example.id)
        if not isinstance(now, StoredTrajectory) or _content(now) != _content(example):
            return False
    cited = (item for item in solved.answer.recalled if item.source_id in revived)
    return all([await store.item(tenant, item.id) for item in cited])


def _content(source: StoredTrajectory) -> tuple[list[str], str | None]:
    return source.step_ids, source.answer
