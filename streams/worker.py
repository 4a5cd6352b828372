"""Runs one stream worker."""

import asyncio
import logging
from contextlib import AsyncExitStack
from tempfile import TemporaryDirectory

from faust.contrib.asgi import faust_app_running

from hippostream.broker.cluster import ensure_topics
from hippostream.broker.commits import DRAIN_TIME
from hippostream.broker.publisher import Publisher
from hippostream.memory.database import Database
from hippostream.memory.indexer import Indexer
from hippostream.memory.store import open_memory
from hippostream.schemas import Topics
from hippostream.settings import Settings
from hippostream.streams.app import BatchAgent, build_app
from hippostream.streams.ingest import Ingest

log = logging.getLogger(__name__)


async def run_stream_worker(settings: Settings) -> None:
    """Work until cancelled, then finish or hand back the batch in hand."""
    topics = Topics(settings.namespace)
    async with AsyncExitStack() as stack:
        await ensure_topics(settings)
        database = await Database.connect(settings.redis)
        stack.push_async_callback(database.close)
        database.warn_unless_durable()
        store, embedder = await open_memory(database, settings)
        publisher = Publisher(settings.kafka)
        stack.push_async_callback(publisher.close)

        agent = BatchAgent(Ingest(topics, Indexer(store, embedder), publisher).handle)
        group = topics.stream_group(store.generation.name)
        folder = stack.enter_context(TemporaryDirectory(prefix="hippostream-faust-"))
        app = build_app(settings.kafka, group, topics.trajectories, agent, folder)
        await stack.enter_async_context(faust_app_running(app, stop_timeout=2 * DRAIN_TIME))
        stack.push_async_callback(app.consumer.wait_empty)
        stack.callback(app.consumer.stop_flow)
        stack.callback(app.flow_control.suspend)

        log.info("Stream worker ready: reading %s.", topics.trajectories)
        while not app.crashed:
            await asyncio.wait([agent.failure], timeout=1)
            if agent.failure.done():
                agent.failure.result()
        raise RuntimeError("faust crashed") from app.crash_reason
