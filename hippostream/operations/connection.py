"""What a client holds open: Kafka and Redis, each from its first use."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Self

from hippostream.advice.advisor import Advisor
from hippostream.database import Database
from hippostream.kafka.exchange import Exchange
from hippostream.kafka.log import Log
from hippostream.kafka.records import Clock, Outgoing
from hippostream.memory import Memory
from hippostream.memory.model.changes import Change
from hippostream.memory.model.remasking import remasked
from hippostream.privacy.redaction import Redactor
from hippostream.runtime.acknowledged import Acknowledged
from hippostream.runtime.parsing import journal_entry
from hippostream.schemas import (
    Receipt,
    Topics,
)
from hippostream.settings import Settings

DEFAULT_TIMEOUT = 600.0


class Connection:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self._topics = Topics(self.settings.namespace)
        self._exchange = Exchange(self.settings)
        self._clock = Clock()
        self._redactor = Redactor(self.settings)
        self._log = Log(self.settings)
        self._memory: Memory | None = None
        self._advisor: Advisor | None = None
        self._opening_memory = asyncio.Lock()
        self._closing = AsyncExitStack()
        self._closing.push_async_callback(self._exchange.close)
        self._closing.push_async_callback(self._log.aclose)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._closing.aclose()

    async def memory(self) -> Memory:
        """For the project's own tools: what it returns may change in any release."""
        async with self._opening_memory:
            if not self._memory:
                database = await Database.connect(self.settings.redis)
                self._closing.push_async_callback(database.close)
                acknowledged = Acknowledged(self._log)
                self._closing.push_async_callback(acknowledged.close)
                self._memory = Memory(database, self.settings, acknowledged.offsets)
            return self._memory

    async def advisor(self) -> Advisor:
        """For the project's own tools, as `memory` is."""
        memory = await self.memory()
        self._advisor = self._advisor or Advisor(memory, self.settings)
        return self._advisor

    async def publish_changes(self, changes: Sequence[Change]) -> None:
        """For the project's own tools. It returns once the journal has them all."""
        await self._exchange.publish([journal_entry(self._topics, each) for each in changes])

    async def _journal(self, change: Change, timeout: float | None) -> Receipt:
        entry = journal_entry(self._topics, remasked(change, self._redactor))
        return await self._receipt_for(entry, timeout)

    async def _receipt_for(self, record: Outgoing, timeout: float | None) -> Receipt:
        result = await self._exchange.request(record, self._topics.receipts, timeout)
        return Receipt.model_validate_json(result)
