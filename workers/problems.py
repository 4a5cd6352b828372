"""One problem record, from bytes to its published answer."""

import asyncio
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from hippostream.kafka.publisher import Publisher
from hippostream.kafka.records import CORRELATION_HEADER, Ending, Outgoing, Record
from hippostream.kafka.remarks import Remarks
from hippostream.kafka.reporting import identify, report
from hippostream.kafka.results import identity_key, rejection
from hippostream.memory.store.side.answers import StoredAnswer
from hippostream.models.llm import PromptFailed
from hippostream.outages import retry_outages
from hippostream.reasoning.checking.checker import AnswerChecker
from hippostream.schemas import Answer, Feedback, Problem, Refusal, Topics, decode, encode
from hippostream.schemas.wire import check_tenant, read_envelope
from hippostream.text.final_answer import stated_answer
from hippostream.workers.answering import Answering
from hippostream.workers.replies import Replies
from hippostream.workers.tries import Tries

_MASKED = "a part of the problem was masked before the LLM read it"


@dataclass(frozen=True)
class ProblemHandler:
    topics: Topics
    answering: Answering
    checker: AnswerChecker
    replies: Replies
    publisher: Publisher
    _locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = field(
        default_factory=WeakValueDictionary
    )

    async def handle(self, record: Record, tries: Tries) -> None:
        """Unless it leaves a pause in `tries`, the record's result is durable when this returns."""
        try:
            check_tenant(problem := decode(Problem, record.value))
            identify(problem.tenant, problem.id or record.position)
            address = await self.replies.address(record, problem.reply_to)
            answer = await self._answer(problem, record, tries)
            await self.replies.send(record, answer, address)
        except PromptFailed:
            tries.postpone()
        except Refusal as refusal:
            await self.refuse(record, refusal)
        else:
            identity = Problem.kind, answer.tenant, answer.problem_id
            report(Ending(record, *identity, answer.status, answer.error))

    async def refuse(self, record: Record, refusal: Refusal) -> None:
        redactor = self.answering.memory.redactor
        results = rejection(self.topics, record, Problem.kind, refusal.error, redactor)
        await retry_outages(self.publisher.publish, results)
        envelope = read_envelope(record.value)
        # Without an id or a correlation header, nobody could tell which problem had failed.
        if not envelope.id and not record.header(CORRELATION_HEADER):
            return
        failed = Answer(
            problem_id=envelope.id or record.position,
            tenant=envelope.tenant,
            status="failed",
            metadata=envelope.metadata,
            error=refusal.error,
        )
        try:
            await self.replies.send(
                record, failed, await self.replies.address(record, envelope.reply_to)
            )
        except Refusal:
            await self.replies.send(record, failed, self.replies.default)

    async def _answer(self, problem: Problem, record: Record, tries: Tries) -> Answer:
        tenant, problem_id = problem.tenant, problem.id or record.position
        masked = self.answering.masking.problem(problem)
        # A repeat that arrives while the first is being solved waits for that answer.
        async with self._locks.setdefault((tenant, problem_id), asyncio.Lock()):
            stored = await self.answering.answer(problem, masked, problem_id, record, tries)
        if stored.problem_hash != problem.content_hash:
            raise Refusal("id_conflict", "another problem was already answered under this id")
        warnings = stored.answer.warnings + Remarks.warnings_of(problem, record)
        if Remarks.on(record).masked or masked != problem:
            warnings = list(dict.fromkeys([*warnings, _MASKED]))
        answer = stored.answer.model_copy(
            update={"metadata": problem.metadata, "warnings": warnings}
        )
        if problem.expected_answer is None or answer.error:
            return answer
        correct = await self._verdict(answer, problem.expected_answer, stored.problem)
        if correct is None:
            warning = "it is unclear whether this is the expected answer, so there is no verdict"
            return answer.model_copy(update={"warnings": [*answer.warnings, warning]})
        if stored.asked_at >= stored.floor:
            await self._give_feedback(problem, record, stored, correct)
        return answer.model_copy(update={"correct": correct})

    async def _verdict(self, answer: Answer, expected: str, question: str) -> bool | None:
        if "[masked " in self.answering.masking.text(expected):  # one mask is like another
            return None
        correct = await self.checker.check(answer.answer, expected, question)
        # A reply that was cut off may end on the right number by chance.
        is_unfinished = answer.finish_reason == "length" and not stated_answer(answer.reply or "")
        return None if correct and is_unfinished else correct

    async def _give_feedback(
        self, problem: Problem, record: Record, stored: StoredAnswer, correct: bool
    ) -> None:
        # Asking the same again must not overrule the feedback that has come since.
        is_repeat = problem.expected_answer == stored.expected_answer
        feedback = Feedback.model_validate(
            {
                "tenant": problem.tenant,
                "problem_id": stored.answer.problem_id,
                "correct": correct,
                "updated_at": stored.asked_at if is_repeat else record.logged_at,
            }
        )
        key = identity_key(feedback.tenant, feedback.problem_id)
        outgoing = Outgoing(self.topics.feedback, encode(feedback), key)
        await retry_outages(self.publisher.publish, [outgoing])
