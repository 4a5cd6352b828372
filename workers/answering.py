"""One problem record, from bytes to its published answer."""

import asyncio
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from hippostream.broker.publisher import Publisher
from hippostream.broker.records import CORRELATION_HEADER, Record
from hippostream.broker.results import rejection
from hippostream.memory.answers import AnswerStore, StoredAnswer
from hippostream.outages import outlast
from hippostream.reasoning.solver import Solver
from hippostream.schemas import Answer, Error, Problem, Refusal, Topics, decode
from hippostream.schemas.wire import read_envelope
from hippostream.workers.replies import Replies


@dataclass(frozen=True)
class Answering:
    topics: Topics
    solver: Solver
    answers: AnswerStore
    replies: Replies
    publisher: Publisher
    _locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = field(
        default_factory=WeakValueDictionary
    )

    async def handle(self, record: Record) -> None:
        """When this returns, the record's result is durable, and its offset may be committed."""
        try:
            problem = decode(Problem, record.value)
            address = await self.replies.address(record, problem.reply_to)
            answer = await self._answer(problem, record)
            await self.replies.send(record, answer, address)
        except Refusal as refusal:
            await self._refuse(record, refusal.error)

    async def _answer(self, problem: Problem, record: Record) -> Answer:
        tenant, problem_id = problem.tenant, problem.id or record.position
        # A repeat that arrives while the first is being solved waits for that answer.
        async with self._locks.setdefault((tenant, problem_id), asyncio.Lock()):
            stored = await outlast(lambda: self.answers.find(tenant, problem_id, record.position))
            if not stored:
                offered = StoredAnswer(
                    answer=await self.solver.solve(problem, problem_id),
                    problem_hash=problem.content_hash,
                    record=record.position,
                )
                stored = await outlast(lambda: self.answers.save(tenant, offered))
        if stored.problem_hash != problem.content_hash:
            raise Refusal("id_conflict", "another problem was already answered under this id")
        return stored.answer.model_copy(update={"metadata": problem.metadata})

    async def _refuse(self, record: Record, error: Error) -> None:
        results = rejection(self.topics, record, Problem.kind, error)
        await outlast(lambda: self.publisher.publish(results))
        envelope = read_envelope(record.value)
        # Without an id or a correlation header, nobody could tell which problem had failed.
        if not envelope.id and not record.header(CORRELATION_HEADER):
            return
        failed = Answer(
            problem_id=envelope.id or record.position,
            tenant=envelope.tenant,
            status="failed",
            metadata=envelope.metadata,
            error=error,
        )
        try:
            await self.replies.send(
                record, failed, await self.replies.address(record, envelope.reply_to)
            )
        except Refusal:
            await self.replies.send(record, failed, self.replies.default)
