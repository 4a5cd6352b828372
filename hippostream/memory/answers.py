"""Answers, stored before they are published, so that every copy of one is the same."""

from dataclasses import dataclass

from pydantic import BaseModel

from hippostream.memory.database import Call, Database
from hippostream.memory.keys import answer_key
from hippostream.schemas import Answer


class StoredAnswer(BaseModel):
    answer: Answer
    problem_hash: str
    record: str
    """The position of the record that it was made for."""


@dataclass(frozen=True)
class AnswerStore:
    database: Database
    namespace: str
    ttl_s: int

    async def find(self, tenant: str, problem_id: str, record: str) -> StoredAnswer | None:
        """The answer that binds this record. A failure binds only the record that it came from."""
        key = answer_key(self.namespace, tenant, problem_id)
        held = await self.database.read(lambda redis: redis.get(key))
        if not held:
            return None
        stored = StoredAnswer.model_validate_json(held)
        return stored if stored.answer.status == "answered" or stored.record == record else None

    async def save(self, tenant: str, offered: StoredAnswer) -> StoredAnswer:
        """Returns the answer that was stored first, which may be another worker's."""
        key = answer_key(self.namespace, tenant, offered.answer.problem_id)
        call = Call("save_answer", [key], [offered.model_dump_json(), offered.record, self.ttl_s])
        [held] = await self.database.run([call], durably=True)
        return StoredAnswer.model_validate_json(held)
