"""Asks the services how they are, so that readiness is true of an idle process too."""

from functools import partial
from typing import NoReturn

from hippostream.kafka.log import Log
from hippostream.memory import Memory
from hippostream.outages import answering_within, repeat, together
from hippostream.telemetry.health import Health
from hippostream.telemetry.metrics import LAG

_PATIENCE_WITH_KAFKA = 10
_PATIENCE_WITH_REDIS = 4
_LAG_INTERVAL = 5


async def keep_checking_health(health: Health, log: Log, memory: Memory) -> NoReturn:
    """The process is ready from now on, whenever these checks pass and no work waits."""
    async with together() as tasks:
        tasks.create_task(repeat(partial(_check_redis, memory)))
        tasks.create_task(repeat(partial(_measure_lag, log), _LAG_INTERVAL))
        await health.serve()


async def _check_redis(memory: Memory) -> None:
    async with answering_within(_PATIENCE_WITH_REDIS, "Redis", memory.database.address):
        await memory.database.ping()
        await memory.require_whole()


async def _measure_lag(log: Log) -> None:
    async with answering_within(_PATIENCE_WITH_KAFKA, "Kafka", log.brokers.address):
        for topic, each in (await log.activity()).items():
            LAG.labels(topic).set(each.lag)
