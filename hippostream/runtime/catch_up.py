"""Notices a Redis that holds less than the workers have acknowledged, and fills it from the log."""

import asyncio
import logging

from hippostream.errors import Outage
from hippostream.kafka.log import Log
from hippostream.memory import Memory
from hippostream.runtime.replay import describe_gaps, replay_until, trimmed, with_whole_journal
from hippostream.schemas.offsets import Offsets, furthest, shortfall

logger = logging.getLogger(__name__)


class CatchUp:
    def __init__(self, log: Log, memory: Memory) -> None:
        self._log = log
        self._memory = memory
        self._running = asyncio.Lock()

    async def reach(self, wanted: Offsets) -> Offsets:
        """Returns what is applied, once Redis lacks nothing that came before these offsets."""
        await self._require_sound_redis()
        applied = await self._memory.generations.applied()
        if not applied or shortfall(applied, wanted):
            return await self.run()  # a gap that remains has only transactions' markers
        return applied

    async def run(self) -> Offsets:
        """Returns what is applied, once that is all that has been acknowledged."""
        async with self._running:
            while True:
                await self._require_sound_redis()
                acknowledged = furthest(await self._log.committed(), self._memory.generations.noted)
                await self._memory.ensure_generations()
                applied = await self._memory.generations.applied()
                if not shortfall(applied, acknowledged):
                    return applied
                await self._fill(applied, acknowledged)

    async def _require_sound_redis(self) -> None:
        """In a damaged memory, a source whose steps are gone would pass for a duplicate."""
        await self._memory.generations.evictions.require_none_to_come()
        await self._memory.require_intact()

    async def _fill(self, applied: Offsets, acknowledged: Offsets) -> None:
        topics = self._log.topics
        extents = await self._log.extents(topics.replayed)
        if gaps := trimmed(applied, acknowledged, extents):
            raise Outage(f"Redis is behind the log. {describe_gaps(gaps)}")
        logger.warning("Redis is behind the log. Filling it before new events are taken.")
        until = with_whole_journal(acknowledged, extents, topics.journal)
        await replay_until(self._log, self._memory, until)
        logger.info("Redis has caught up.")
