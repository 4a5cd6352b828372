"""Runs one query worker."""

import logging
from contextlib import AsyncExitStack

from hippostream.broker.records import Record
from hippostream.broker.reporting import processing
from hippostream.broker.services import open_services
from hippostream.broker.vitals import keep_vitals
from hippostream.memory.answers import AnswerStore
from hippostream.memory.live import Memory
from hippostream.models import open_llm
from hippostream.outages import repeat, together
from hippostream.reasoning.examiner import Examiner
from hippostream.reasoning.solver import Solver
from hippostream.schemas import Topics
from hippostream.settings import Settings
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
        services = await stack.enter_async_context(open_services("query-worker", settings))
        database, log, publisher = services.database, services.log, services.publisher
        llm, examiner = await open_llm(settings), Examiner()
        stack.push_async_callback(llm.close)
        stack.push_async_callback(examiner.close)
        memory = await Memory.open(database, settings)
        memory.acknowledged = services.acknowledged.offsets

        answers = AnswerStore(database, settings.namespace)
        answering = Answering(
            topics,
            Keeper(memory, Solver(memory, llm, settings), answers, settings),
            examiner,
            Replies(topics, settings.reply_topics, publisher),
            publisher,
        )

        async def handle(record: Record, is_new: bool) -> None:
            with processing([record]):
                await services.quarantine.guard(
                    [record], lambda _: answering.handle(record), answering.refuse, is_new=is_new
                )

        pool = ConsumerPool(log.brokers, topics.query_group, settings.concurrency, handle)
        stack.push_async_callback(pool.stop)
        await pool.start(topics.problems)
        ready = "Query worker ready: reading %s, solving with %s; health and metrics at %s."
        logger.info(ready, topics.problems, llm.name, services.health.url)
        async with together() as tasks:
            tasks.create_task(repeat(memory.prepare))
            tasks.create_task(repeat(llm.check, _LLM_CHECK_INTERVAL))
            tasks.create_task(keep_vitals(services.health, log, memory))
            tasks.create_task(pool.run())
