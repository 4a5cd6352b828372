"""Asks the services how they are, so that readiness is true of an idle process too."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import NoReturn

from hippostream.kafka.log import Log
from hippostream.memory import Memory
from hippostream.outages import answering_within, together
from hippostream.runtime.pace import Pace
from hippostream.telemetry.health import Health
from hippostream.telemetry.metrics import LAG

_LAG_INTERVAL = 5


@dataclass
class HealthChecks:
    log: Log
    memory: Memory
    pace: Pace
    work_done: Callable[[], int]
    """A count that grows while the process is not idle."""
    _seen: object = None

    async def run(self, health: Health) -> NoReturn:
        """The process is ready from now on, whenever these checks pass and no work waits."""
        async with together() as tasks:
            tasks.create_task(self.pace.repeat(self.look_for_news, slackens=False))
            tasks.create_task(self.pace.repeat(self._check_redis))
            tasks.create_task(self.pace.repeat(self._measure_lag, _LAG_INTERVAL))
            await health.serve()

    async def look_for_news(self) -> None:
        """One cheap read shows an outage of Redis, an emptied one, and a rebuild."""
        before, self._seen = self._seen, None
        async with self._redis_answering():
            generations = await self.memory.generations.read()
        self._seen = generations, self.work_done()
        if self._seen != before or (generations and generations.next):
            self.pace.stir()

    async def _check_redis(self) -> None:
        async with self._redis_answering():
            await self.memory.database.ping()
            await self.memory.require_whole()

    def _redis_answering(self) -> AbstractAsyncContextManager[None]:
        patience = self.pace.timings.redis_patience
        return answering_within(patience, "Redis", self.memory.database.address)

    async def _measure_lag(self) -> None:
        patience = self.pace.timings.kafka_patience
        async with answering_within(patience, "Kafka", self.log.brokers.address):
            for topic, each in (await self.log.activity()).items():
                LAG.labels(topic).set(each.lag)
