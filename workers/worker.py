"""Runs one query worker."""

import logging
from contextlib import AsyncExitStack

from hippostream.broker.cluster import ensure_topics
from hippostream.broker.publisher import Publisher
from hippostream.memory.answers import AnswerStore
from hippostream.memory.database import Database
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

log = logging.getLogger(__name__)


async def run_query_worker(settings: Settings) -> None:
    """Work until cancelled, then finish or hand back the problems in flight."""
    topics = Topics(settings.namespace)
    async with AsyncExitStack() as stack:
        await ensure_topics(settings)
        database = await Database.connect(settings.redis)
        stack.push_async_callback(database.close)
        database.warn_unless_durable()
        llm = await open_llm(settings)
        stack.push_async_callback(llm.close)
        memory = await Memory.open(database, settings)
        publisher, examiner = Publisher(settings.kafka), Examiner()
        stack.push_async_callback(publisher.close)
        stack.push_async_callback(examiner.close)

        answers = AnswerStore(database, settings.namespace)
        answering = Answering(
            topics,
            Keeper(memory, Solver(memory, llm, settings), answers, settings),
            examiner,
            Replies(topics, settings.reply_topics, publisher),
            publisher,
        )
        pool = ConsumerPool(
            settings.kafka, topics.query_group, settings.concurrency, answering.handle
        )
        stack.push_async_callback(pool.stop)
        await pool.start(topics.problems)
        log.info("Query worker ready: reading %s, solving with %s.", topics.problems, llm.name)
        async with together() as tasks:
            tasks.create_task(repeat(memory.prepare))
            tasks.create_task(pool.run())
