"""Runs one query worker."""

import logging
from contextlib import AsyncExitStack

from hippostream.bookkeeping.distilling import DistillingLedger
from hippostream.distiller.distiller import Distiller
from hippostream.kafka.records import Record
from hippostream.kafka.reporting import processing
from hippostream.memory import Memory
from hippostream.models import open_llm
from hippostream.models.probing import ProbedLLM
from hippostream.outages import together
from hippostream.reasoning.checking.checker import AnswerChecker
from hippostream.reasoning.solver import Solver
from hippostream.runtime.health_checks import HealthChecks
from hippostream.runtime.pace import Pace
from hippostream.runtime.services import open_services
from hippostream.runtime.watch import Watch, WatchedConsumer
from hippostream.schemas import Topics
from hippostream.settings import Settings
from hippostream.workers.answering import Answering
from hippostream.workers.pool import ConsumerPool
from hippostream.workers.problems import ProblemHandler
from hippostream.workers.replies import Replies
from hippostream.workers.tries import Tries

logger = logging.getLogger(__name__)

_LLM_CHECK_INTERVAL = 15


async def run_query_worker(settings: Settings) -> None:
    """Work until cancelled, then finish or hand back the problems in flight."""
    topics = Topics(settings.namespace)
    async with AsyncExitStack() as stack:
        services = await stack.enter_async_context(open_services("query-worker", settings))
        database, log, publisher = services.database, services.log, services.publisher
        llm, checker = ProbedLLM(await open_llm(settings)), AnswerChecker()
        stack.push_async_callback(llm.close)
        stack.push_async_callback(checker.close)
        memory = await Memory(database, settings, services.acknowledged.offsets).opened()
        problems = ProblemHandler(
            topics,
            Answering(memory, Solver(memory, llm, settings), llm, settings),
            checker,
            Replies(topics, settings.reply_topics, publisher),
            publisher,
        )

        async def handle(record: Record, tries: Tries, is_new: bool) -> None:
            with processing([record]):
                await services.quarantine.guard(
                    [record],
                    lambda _: problems.handle(record, tries),
                    problems.refuse,
                    is_new=is_new,
                )

        watch, pace = Watch(log), Pace(settings.timings)
        await watch.begin(memory)
        pool = ConsumerPool(log, topics.query_group, settings.concurrency, handle)
        stack.push_async_callback(pool.stop)
        await pool.start(topics.problems)
        reading = WatchedConsumer(
            topics.problems, topics.query_group, pool.serving, pool.assignment, lambda: llm.chunks
        )
        ready = "Query worker ready: reading %s, solving with %s; health and metrics at %s."
        logger.info(ready, topics.problems, llm.name, services.health.url)
        checks = HealthChecks(log, memory, pace, lambda: pool.serving.ended)
        async with together() as tasks:
            tasks.create_task(pace.repeat(memory.prepare))
            tasks.create_task(pace.repeat(llm.check, _LLM_CHECK_INTERVAL))
            tasks.create_task(checks.run(services.health))
            tasks.create_task(watch.run([reading], pace))
            tasks.create_task(pool.run())
            if settings.distill:
                ledger = DistillingLedger(database, settings)
                distiller = Distiller(memory, ledger, llm, publisher, settings)
                every = settings.timings.distilling_interval
                tasks.create_task(pace.repeat(distiller.run, every, slackens=False))
