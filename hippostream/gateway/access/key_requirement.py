"""Whether a key has ever been made. Redis may forget that, so Kafka has a topic that says it."""

import asyncio
import logging

from hippostream.errors import HippostreamError, Outage
from hippostream.kafka.log import Log
from hippostream.kafka.topics import note_that_keys_are_required
from hippostream.memory import Memory
from hippostream.outages import answering_within
from hippostream.settings import Settings

logger = logging.getLogger(__name__)


class KeyRequirement:
    def __init__(self, memory: Memory, log: Log, settings: Settings) -> None:
        self.is_known_to_hold = False
        """Once true, it stays so."""
        self._keys, self._log, self._settings = memory.api_keys, log, settings
        self._asking = asyncio.Lock()
        self._has_told_kafka = False

    async def holds(self) -> bool:
        """Kafka is asked only if Redis has neither keys nor the answer that Kafka gave before."""
        if not self.is_known_to_hold and not await self._redis_knows():
            async with self._asking:
                if not self.is_known_to_hold and not await self._redis_knows():
                    await self._ask_kafka()
        return self.is_known_to_hold

    async def reconcile(self) -> None:
        """Tells Kafka if Redis has keys, and asks Kafka if Redis has none, as after a data loss."""
        if not await self._keys.exist():
            if not self.is_known_to_hold:
                await self._ask_kafka()
        elif not self._has_told_kafka:
            self.is_known_to_hold = True
            try:
                await note_that_keys_are_required(self._settings)
            except Outage:
                raise
            except HippostreamError as error:
                logger.warning("Only Redis knows that keys are required. %s", error)
            self._has_told_kafka = True

    async def _redis_knows(self) -> bool:
        if await self._keys.exist():
            self.is_known_to_hold = True
        return self.is_known_to_hold or await self._keys.is_noted_as_keyless()

    async def _ask_kafka(self) -> None:
        patience = self._settings.timings.kafka_patience
        async with answering_within(patience, "Kafka", self._log.brokers.address):
            has_marker = await self._log.has_topic(self._log.topics.keys_required)
        self.is_known_to_hold |= has_marker
        if has_marker or not await self._keys.is_noted_as_keyless():
            await self._keys.note_keyless(not has_marker)
