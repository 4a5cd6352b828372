"""What a worker of either kind opens first, and closes last."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass

from hippostream.bookkeeping.workers import Bookkeeping
from hippostream.database import Database
from hippostream.kafka.log import Log
from hippostream.kafka.publisher import Publisher
from hippostream.kafka.topics import ensure_topics
from hippostream.memory.store.evictions import Evictions
from hippostream.runtime.acknowledged import Acknowledged
from hippostream.runtime.quarantine import Quarantine
from hippostream.settings import Settings
from hippostream.telemetry.health import Health
from hippostream.telemetry.monitor import monitored


@dataclass(frozen=True)
class Services:
    health: Health
    database: Database
    log: Log
    publisher: Publisher
    acknowledged: Acknowledged
    quarantine: Quarantine


@asynccontextmanager
async def open_services(role: str, settings: Settings) -> AsyncIterator[Services]:
    async with AsyncExitStack() as stack:
        health = await stack.enter_async_context(monitored(role, settings.monitor))
        await ensure_topics(settings)
        database = await Database.connect(settings.redis)
        stack.push_async_callback(database.close)
        await Evictions(database, settings.namespace).require_none_to_come()
        database.warn_unless_durable()
        log = await stack.enter_async_context(aclosing(Log(settings)))
        publisher, acknowledged = Publisher(log.brokers), Acknowledged(log)
        stack.push_async_callback(publisher.close)
        stack.push_async_callback(acknowledged.close)
        quarantine = Quarantine(Bookkeeping(database, settings.namespace))
        yield Services(health, database, log, publisher, acknowledged, quarantine)
