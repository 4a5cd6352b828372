"""Runs one stream worker."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial

from hippostream.broker.records import Record
from hippostream.broker.reporting import processing
from hippostream.broker.services import open_services
from hippostream.broker.vitals import keep_vitals
from hippostream.memory.answers import AnswerStore
from hippostream.memory.live import Memory
from hippostream.outages import repeat, together
from hippostream.reasoning.extraction import extraction
from hippostream.schemas import Topics
from hippostream.settings import Settings
from hippostream.streams.app import Reader
from hippostream.streams.catch_up import CatchUp
from hippostream.streams.feedback import Judging
from hippostream.streams.ingest import Ingest
from hippostream.streams.intake_settings import note_intake
from hippostream.streams.pruning import Pruning
from hippostream.streams.quota import Quota

logger = logging.getLogger(__name__)


async def run_stream_worker(settings: Settings) -> None:
    """Work until cancelled, then finish or hand back the batches in hand."""
    topics = Topics(settings.namespace)
    async with AsyncExitStack() as stack:
        services = await stack.enter_async_context(open_services("stream-worker", settings))
        database, log, publisher = services.database, services.log, services.publisher
        extract = await stack.enter_async_context(extraction(database, settings))
        memory = await Memory.open(database, settings, extract)
        memory.acknowledged = services.acknowledged.offsets

        await note_intake(database, settings)  # before the first receipt; a chore keeps it there
        catch_up = CatchUp(log, memory)
        ingest = Ingest(topics, memory, catch_up, Quota(memory, settings.max_sources), publisher)
        answers = AnswerStore(database, settings.namespace)
        judging = Judging(topics, memory, catch_up, answers, publisher, settings.learn)

        async def handle(records: Sequence[Record]) -> None:
            handler = judging if records[0].topic == topics.feedback else ingest
            with processing(records):
                await services.quarantine.guard(records, handler.handle, handler.refuse)

        # The topics of one faust app share a fetcher, so a slow one would hold up the others.
        readers = [
            Reader(log.brokers, topics.stream_group(topic), topic, handle)
            for topic in topics.streamed
        ]
        chores: list[Callable[[], Awaitable[object]]] = [
            partial(note_intake, database, settings),
            catch_up.run,
            memory.prepare,
            memory.pointers.tidy_after_a_move,
        ]
        if settings.max_age_s:
            chores.append(Pruning(topics, memory, publisher, settings.max_age_s).run)

        async with together() as tasks:
            for reader in readers:
                tasks.create_task(reader.run())
            for reader in readers:
                await reader.started.wait()
            tasks.create_task(keep_vitals(services.health, log, memory))
            ready = "Stream worker ready: reading the topics of %s; health and metrics at %s."
            logger.info(ready, settings.namespace, services.health.url)
            for chore in chores:
                tasks.create_task(repeat(chore))
