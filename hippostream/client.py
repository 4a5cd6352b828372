"""The typed async client. Writes go through Kafka; reads come straight from Redis."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Self, get_args

from hippostream.broker.cluster import ensure_topics
from hippostream.broker.inbox import Inbox
from hippostream.broker.publisher import Publisher
from hippostream.broker.records import Outgoing
from hippostream.broker.results import identity_key
from hippostream.memory.database import Database
from hippostream.memory.graph.document import DocumentSource
from hippostream.memory.graph.recall import Found, PassageRecall
from hippostream.memory.recall import Recall
from hippostream.memory.source import Source, normalise
from hippostream.memory.store import Match, Stats, Store
from hippostream.models.embedder import Embedder
from hippostream.schemas import (
    DEFAULT_TENANT,
    Answer,
    Document,
    Problem,
    Recalled,
    RecallKind,
    Receipt,
    Topics,
    Trajectory,
    encode,
)
from hippostream.schemas.limits import MAX_RECALLED
from hippostream.schemas.wire import check_size
from hippostream.settings import Settings

DEFAULT_TIMEOUT = 600.0


class Client:
    """Use it with `async with`. It connects on first use, and many tasks may share one."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self._topics = Topics(self.settings.namespace)
        self._publisher = Publisher(self.settings.kafka)
        self._inboxes: dict[str, Inbox] = {}
        self._database: Database | None = None
        self._embedders: dict[str, Embedder] = {}
        self._opening_kafka = asyncio.Lock()
        self._opening_memory = asyncio.Lock()
        self._closing = AsyncExitStack()
        self._closing.push_async_callback(self._publisher.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._closing.aclose()

    async def remember(
        self, source: Trajectory | Document, *, timeout: float | None = DEFAULT_TIMEOUT
    ) -> Receipt:
        """Publish a source and wait for its receipt. It can be recalled from then on."""
        topic = (
            self._topics.documents if isinstance(source, Document) else self._topics.trajectories
        )
        record = Outgoing(topic, encode(source), identity_key(source.tenant, source.source_id))
        return Receipt.model_validate_json(
            await self._exchange(record, self._topics.receipts, timeout)
        )

    async def ask(
        self, problem: Problem | str, *, timeout: float | None = DEFAULT_TIMEOUT
    ) -> Answer:
        """Publish a problem and wait for its answer, whose status may be `failed`."""
        if isinstance(problem, str):
            problem = Problem(problem=problem)
        if problem.reply_to:
            raise ValueError("ask() reads the answers topic, so a problem cannot set reply_to")
        key = identity_key(problem.tenant, problem.id)
        record = Outgoing(self._topics.problems, encode(problem), key)
        return Answer.model_validate_json(
            await self._exchange(record, self._topics.answers, timeout)
        )

    async def recall(
        self,
        text: str,
        *,
        tenant: str = DEFAULT_TENANT,
        kind: RecallKind | None = None,
        limit: int = 5,
        correct_only: bool = False,
    ) -> list[Recalled]:
        """The best steps or passages for a text, best first; with no `kind`, one of each in turn.

        The first call loads the embedder.
        """
        if not 1 <= limit <= MAX_RECALLED:
            raise ValueError(f"limit must be from 1 to {MAX_RECALLED}")
        if kind not in (None, *get_args(RecallKind)):
            raise ValueError("kind must be step or passage")
        memory = await self.memory()
        steps: list[Match] = []
        passages: list[Found] = []
        if memory and kind != "passage":
            steps = await Recall(*memory).steps(tenant, text, limit, correct_only=correct_only)
        if memory and kind != "step":
            passages = await PassageRecall(*memory).graph(tenant, text, limit)
        in_turn = (item for pair in zip_longest(steps, passages) for item in pair if item)
        return [item.recalled for item in islice(in_turn, limit)]

    async def knows(self, problem: str, *, tenant: str = DEFAULT_TENANT) -> bool:
        """Whether a correct trajectory of this very problem is in the memory."""
        memory = await self.memory()
        nearest = await Recall(*memory).examples(tenant, problem, 16) if memory else []
        return any(normalise(match.source.problem) == normalise(problem) for match in nearest)

    async def source(
        self, source_id: str, *, tenant: str = DEFAULT_TENANT
    ) -> Source | DocumentSource | None:
        """The stored trajectory or document that a recalled item's `source_id` names."""
        store = await self._store()
        return await store.source(tenant, source_id) if store else None

    async def stats(self, *, tenant: str = DEFAULT_TENANT) -> Stats:
        store = await self._store()
        return await store.stats(tenant) if store else Stats()

    async def memory(self) -> tuple[Store, Embedder] | None:
        """For the project's own tools: what it returns may change in any release."""
        store = await self._store()
        return (store, await self._embedder(store)) if store else None

    async def _exchange(self, record: Outgoing, result_topic: str, timeout: float | None) -> bytes:
        check_size(record.value or b"")
        async with asyncio.timeout(timeout):
            inbox = await self._inbox(result_topic)
            with inbox.expecting() as (headers, result):
                await self._publisher.publish([replace(record, headers=headers)])
                return await result

    async def _inbox(self, topic: str) -> Inbox:
        async with self._opening_kafka:
            if topic not in self._inboxes or not self._inboxes[topic].is_open:
                await ensure_topics(self.settings)
                while not (partitions := await self._publisher.partitions(topic)):
                    await asyncio.sleep(0.1)  # a new topic takes a moment to reach every broker
                self._inboxes[topic] = await Inbox.open(self.settings.kafka, topic, partitions)
                self._closing.push_async_callback(self._inboxes[topic].close)
            return self._inboxes[topic]

    async def _store(self) -> Store | None:
        async with self._opening_memory:
            if not self._database:
                self._database = await Database.connect(self.settings.redis)
                self._closing.push_async_callback(self._database.close)
        return await Store.find(self._database, self.settings.namespace)

    async def _embedder(self, store: Store) -> Embedder:
        generation = store.generation
        async with self._opening_memory:
            if generation.name not in self._embedders:
                embedder = await Embedder.load(self.settings.embedder or generation.embedder)
                await generation.check(embedder)
                self._embedders = {generation.name: embedder}
            return self._embedders[generation.name]
