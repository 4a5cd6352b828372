"""Runs one query worker."""

import logging
from contextlib import AsyncExitStack, aclosing

from hippostream.broker.acknowledged import Acknowledged
from hippostream.broker.log import Log
from hippostream.broker.publisher import Publisher
from hippostream.broker.quarantine import Quarantine
from hippostream.broker.records import Record
from hippostream.broker.reporting import processing
from hippostream.broker.topics import ensure_topics
from hippostream.broker.vitals import keep_vitals
from hippostream.memory.answers import AnswerStore
from hippostream.memory.database import Database
from hippostream.memory.live import Memory
from hippostream.models import open_llm
from hippostream.outages import repeat, together
from hippostream.reasoning.examiner import Examiner
from hippostream.reasoning.solver import Solver
from hippostream.schemas import Topics
from hippostream.settings import Settings
from hippostream.telemetry.monitor import monitored
from hippostream.workers.answering import Answering
from hippostream.workers.keeping import Keeper
from hippostream.workers.pool import ConsumerPool
from hippostream.workers.replies import Replies

logger = logging.getLogger(__name__)

_LLM_CHECK_INTERVAL = 15


async def run_query_worker(settings: Settings) -> None:
    """Work until cancelled, then finish or hand back the problems in flight."""
    topics = Topics(settings.namespace)
    async with AsyncExitStack() as stack:
        health = stack.enter_context(monitored("query-worker", settings.monitor))
        await ensure_topics(settings)
        database = await Database.connect(settings.redis)
        stack.push_async_callback(database.close)
        database.warn_unless_durable()
        llm = await open_llm(settings)
        stack.push_async_callback(llm.close)
        memory = await Memory.open(database, settings)
        log = await stack.enter_async_context(aclosing(Log(settings)))
        publisher, acknowledged, examiner = Publisher(log.brokers), Acknowledged(log), Examiner()
        stack.push_async_callback(acknowledged.close)
        stack.push_async_callback(publisher.close)
        stack.push_async_callback(examiner.close)
        memory.acknowledged = acknowledged.offsets

        answers = AnswerStore(database, settings.namespace)
        answering = Answering(
            topics,
            Keeper(memory, Solver(memory, llm, settings), answers, settings),
            examiner,
            Replies(topics, settings.reply_topics, publisher),
            publisher,
        )
        quarantine = Quarantine(database, settings.namespace)

        async def handle(record: Record, is_new: bool) -> None:
            with processing([record]):
                await quarantine.guard(
                    [record], lambda _: answering.handle(record), answering.refuse, is_new=is_new
                )

        pool = ConsumerPool(log.brokers, topics.query_group, settings.concurrency, handle)
        stack.push_async_callback(pool.stop)
        await pool.start(topics.problems)
        ready = "Query worker ready: reading %s, solving with %s; health and metrics at %s."
        logger.info(ready, topics.problems, llm.name, health.url)
        async with together() as tasks:
            tasks.create_task(repeat(memory.prepare))
            tasks.create_task(repeat(llm.check, _LLM_CHECK_INTERVAL))
            tasks.create_task(keep_vitals(health, log, memory))
            tasks.create_task(pool.run())
