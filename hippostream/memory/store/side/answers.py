"""Answers, stored before they are published, so that every copy of one is the same."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import SideKeys, any_answer
from hippostream.memory.model.head import Head
from hippostream.memory.model.listing import title_of
from hippostream.memory.store.side.recent import Recent
from hippostream.schemas import Answer
from hippostream.schemas.fields import digest, now_ms
from hippostream.schemas.inputs import is_pseudonym

_PAGE = 200


class Question(BaseModel):
    """What is kept beside an answer, to be listed still if that goes with a source."""

    title: str
    floor: int
    sources: dict[str, int]
    """It holds only the asker's pseudonym, if there is one."""


class StoredAnswer(BaseModel):
    answer: Answer
    problem: str
    problem_type: str | None
    problem_hash: str
    expected_answer: str | None
    record: str
    """The position of the record that it was made for."""
    asked_at: int
    learnable: bool
    floor: int
    """The tenant's, when it was made."""
    sources: dict[str, int]
    """Those that it cites, each with the explicit time of that version, or 0."""

    @property
    def fingerprint(self) -> str:
        """An id gets another answer when this one has expired, or has lost a source."""
        return digest(self.answer.problem_id, self.record, self.sources)[:8]

    @property
    def asker(self) -> str | None:
        """The pseudonym of the problem's data subject."""
        return next(filter(is_pseudonym, self.sources), None)

    @property
    def question(self) -> Question:
        askers = {self.asker: self.sources[self.asker]} if self.asker else {}
        return Question(title=title_of(self.problem), floor=self.floor, sources=askers)


_Held = TypeVar("_Held", StoredAnswer, Question)


@dataclass(frozen=True)
class AnswerStore:
    database: Database
    namespace: str

    async def get(self, tenant: str, problem_id: str) -> StoredAnswer | None:
        key = SideKeys(self.namespace, tenant).answer(problem_id)
        held = await self.database.read("GET", key)
        return StoredAnswer.model_validate_json(held) if held else None

    async def question(self, tenant: str, problem_id: str) -> Question | None:
        key = SideKeys(self.namespace, tenant).question(problem_id)
        held = await self.database.read("GET", key)
        return Question.model_validate_json(held) if held else None

    def recent(self, tenant: str) -> Recent:
        return Recent(self.database, SideKeys(self.namespace, tenant).recent_answers)

    async def save(self, tenant: str, offered: StoredAnswer, ttl_s: int) -> StoredAnswer:
        """Returns the answer that was stored first, which may be another worker's."""
        keys, problem_id = SideKeys(self.namespace, tenant), offered.answer.problem_id
        calls = [
            RedisCall("answers/cite", [keys.citing(source_id)], [problem_id, now_ms(), ttl_s])
            for source_id in offered.sources
        ]
        calls += self._listing(tenant, offered, now_ms(), ttl_s, ttl_s)
        arguments = offered.model_dump_json(), offered.record, ttl_s
        calls.append(RedisCall("answers/save_answer", [keys.answer(problem_id)], arguments))
        return StoredAnswer.model_validate_json((await self.database.run(calls, durably=True))[-1])

    async def list_all(self, ttl_s: int) -> None:
        """Format 1 has no lists. Its answers are put on them at the time when they were asked."""
        async for keys in self.database.scan("scan", match=any_answer(self.namespace)):
            reads = [command(key, name) for key in keys for name in ("GET", "TTL")]
            replies, calls = await self.database.run(reads), []
            for text, left_s in zip(replies[::2], replies[1::2], strict=True):
                stored = StoredAnswer.model_validate_json(text) if text else None
                if stored and stored.answer.tenant and left_s > 0:
                    time = min(stored.asked_at, now_ms())
                    calls += self._listing(stored.answer.tenant, stored, time, left_s, ttl_s)
            await self.database.run(calls, durably=True)

    async def citing(self, tenant: str, source_id: str) -> list[str]:
        """The ids of the problems whose answers cite a source."""
        key = SideKeys(self.namespace, tenant).citing(source_id)
        return list(await self.database.read("ZRANGE", key, 0, -1))

    async def drop(self, tenant: str, stored: StoredAnswer) -> None:
        keys, problem_id = SideKeys(self.namespace, tenant), stored.answer.problem_id
        await self._drop_if(Question, [keys.question(problem_id)], stored.question.__eq__)
        await self._drop_if(StoredAnswer, [keys.answer(problem_id)], stored.__eq__)
        await self.recent(tenant).keep_those(keys.question, [problem_id])

    async def drop_citing(self, tenant: str, source_id: str, head: Head) -> None:
        """Drops the answers that cite a retracted version.

        Their ids stay listed, to say whom it misled.
        """

        def is_stale(held: StoredAnswer | Question) -> bool:
            return source_id in held.sources and head.ends(held.sources[source_id])

        keys, citing = SideKeys(self.namespace, tenant), await self.citing(tenant, source_id)
        for start in range(0, len(citing), _PAGE):
            page = citing[start : start + _PAGE]
            await self._drop_if(StoredAnswer, list(map(keys.answer, page)), is_stale)
            await self._drop_if(Question, list(map(keys.question, page)), is_stale)
            await self.recent(tenant).keep_those(keys.question, page)

    async def drop_below(self, tenant: str, floor: int) -> None:
        """All that were made before the tenant's removal took effect."""
        keys = SideKeys(self.namespace, tenant)
        async for page in self.database.scan("scan", match=keys.answer()):
            await self._drop_if(StoredAnswer, page, lambda stored: stored.floor < floor)
        async for page in self.database.scan("scan", match=keys.question()):
            await self._drop_if(Question, page, lambda question: question.floor < floor)
        await self.recent(tenant).review(keys.question)
        async for page in self.database.scan("scan", match=keys.citing()):
            for key in page:
                await Recent(self.database, key).review(keys.answer)

    def _listing(
        self, tenant: str, stored: StoredAnswer, time: int, left_s: int, ttl_s: int
    ) -> list[RedisCall]:
        problem_id, text = stored.answer.problem_id, stored.question.model_dump_json()
        key = SideKeys(self.namespace, tenant).question(problem_id)
        return [
            command(key, "SET", text, "EX", left_s),
            self.recent(tenant).adding(problem_id, time, max(left_s, ttl_s)),
        ]

    async def _drop_if(
        self, model: type[_Held], keys: Sequence[str], is_stale: Callable[[_Held], bool]
    ) -> None:
        texts = await self.database.run([command(key, "GET", when_full=True) for key in keys])
        calls = [
            RedisCall("general/delete_if", [key], [text], when_full=True)
            for key, text in zip(keys, texts, strict=True)
            if text and is_stale(model.model_validate_json(text))
        ]
        await self.database.run(calls, durably=True)
