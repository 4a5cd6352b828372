"""Runs one stream worker."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial

from hippostream.broker.cluster import ensure_topics
from hippostream.broker.log import Log
from hippostream.broker.publisher import Publisher
from hippostream.memory.answers import AnswerStore
from hippostream.memory.database import Database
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
        await ensure_topics(settings)
        database = await Database.connect(settings.redis)
        stack.push_async_callback(database.close)
        database.warn_unless_durable()
        extract = await stack.enter_async_context(extraction(database, settings))
        memory = await Memory.open(database, settings, extract)
        publisher, log = Publisher(settings.kafka), Log(settings)
        stack.push_async_callback(publisher.close)
        stack.push_async_callback(log.close)

        catch_up = CatchUp(log, memory)
        ingest = Ingest(topics, memory, catch_up, Quota(memory, settings.max_sources), publisher)
        answers = AnswerStore(database, settings.namespace)
        judging = Judging(topics, memory, catch_up, answers, publisher, settings.learn)
        handlers = dict.fromkeys(topics.replayed, ingest.handle) | {topics.feedback: judging.handle}
        # The topics of one faust app share a fetcher, so a slow one would hold up the others.
        readers = [
            Reader(settings.kafka, topics.stream_group(topic), topic, handle)
            for topic, handle in handlers.items()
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
            logger.info("Stream worker ready: reading the topics of %s.", settings.namespace)
            for chore in chores:
                tasks.create_task(repeat(chore))
