"""Runs one stream worker."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial

from hippostream.kafka.ledger import Ledger
from hippostream.kafka.records import Record
from hippostream.kafka.reporting import processing
from hippostream.memory import Memory
from hippostream.outages import together
from hippostream.reasoning.extraction.extractor import extraction
from hippostream.runtime.catch_up import CatchUp
from hippostream.runtime.fairness.applied import Applied
from hippostream.runtime.fairness.backlog import Backlog
from hippostream.runtime.feedback import FeedbackIntake
from hippostream.runtime.health_checks import HealthChecks
from hippostream.runtime.intake import Intake
from hippostream.runtime.pace import Pace
from hippostream.runtime.pruning import Pruning
from hippostream.runtime.quota import Quota
from hippostream.runtime.rebuilding import Rebuilding
from hippostream.runtime.replay import changes_since, note_format_1_offsets
from hippostream.runtime.services import open_services
from hippostream.runtime.unpublished import Takeover
from hippostream.runtime.watch import Watch
from hippostream.schemas import Topics
from hippostream.settings import Settings
from hippostream.streams.app import BatchAgent, TopicReader

logger = logging.getLogger(__name__)


async def run_stream_worker(settings: Settings) -> None:
    """Work until cancelled, then finish or hand back the batches in hand."""
    topics = Topics(settings.namespace)
    async with AsyncExitStack() as stack:
        services = await stack.enter_async_context(open_services("stream-worker", settings))
        database, log, publisher = services.database, services.log, services.publisher
        extract = await stack.enter_async_context(extraction(database, settings))
        acknowledged, reread = services.acknowledged.offsets, partial(changes_since, log)
        memory = await Memory(database, settings, acknowledged, extract, reread).opened()
        await note_format_1_offsets(memory, publisher.publish)
        await memory.bookkeeping.note_intake(settings)  # before the first receipt
        catch_up, quota = CatchUp(log, memory), Quota(memory, settings.max_sources)
        backlogs = {topic: Backlog(log) for topic in topics.streamed}
        rebuilding = Rebuilding(
            log, memory, settings, services.quarantine, services.health, list(backlogs.values())
        )

        chores: list[Callable[[], Awaitable[object]]] = [
            partial(memory.bookkeeping.note_intake, settings),
            catch_up.run,
            memory.prepare,
            memory.store_due_runs,
            Takeover(topics, memory, publisher, settings.timings.unpublished_patience).run,
            memory.generations.tidy_after_a_switch,
            rebuilding.run,
        ]
        if settings.max_age_s:
            chores.append(Pruning(topics, memory, publisher, settings.max_age_s).run)

        def intake_of(topic: str, ledger: Ledger) -> Intake | FeedbackIntake:
            if topic == topics.feedback:
                return FeedbackIntake(topics, memory, catch_up, publisher, ledger, settings)
            applied = Applied(log, memory, catch_up, ledger)
            chores.append(applied.keep)
            return Intake(topics, memory, applied, quota, publisher, ledger)

        def reader_of(topic: str) -> TopicReader:
            backlog = backlogs[topic]
            intake = intake_of(topic, backlog.ledger)

            async def handle(records: Sequence[Record]) -> None:
                with processing(records):
                    await services.quarantine.guard(records, intake.handle, intake.refuse)

            agent = BatchAgent(backlog, handle, settings.timings.drain)
            return TopicReader(log.brokers, topics.stream_group(topic), topic, agent)

        # The topics of one faust app share a fetcher, so a slow one would hold up the others.
        readers = list(map(reader_of, topics.streamed))
        watch, pace = Watch(log), Pace(settings.timings)
        await watch.begin(memory)
        async with together() as tasks:
            for reader in readers:
                tasks.create_task(reader.run())
            readings = [await asyncio.shield(reader.started) for reader in readers]
            checks = HealthChecks(log, memory, pace, lambda: sum(r.serving.ended for r in readings))
            tasks.create_task(watch.run(readings, pace))
            tasks.create_task(checks.run(services.health))
            ready = "Stream worker ready: reading the topics of %s; health and metrics at %s."
            logger.info(ready, settings.namespace, services.health.url)
            for chore in chores:
                tasks.create_task(pace.repeat(chore))
