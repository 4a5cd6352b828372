"""Runs one stream worker."""

import asyncio
import logging
from contextlib import AsyncExitStack

from hippostream.broker.cluster import ensure_topics
from hippostream.broker.publisher import Publisher
from hippostream.memory.database import Database
from hippostream.memory.graph.extractions import ExtractionCache
from hippostream.memory.indexer import Indexer
from hippostream.memory.store import open_memory
from hippostream.models import open_llm
from hippostream.reasoning.extraction import Extractor
from hippostream.schemas import Document, Topics, Trajectory
from hippostream.settings import Settings
from hippostream.streams.app import Reader
from hippostream.streams.ingest import Ingest

log = logging.getLogger(__name__)


async def run_stream_worker(settings: Settings) -> None:
    """Work until cancelled, then finish or hand back the batches in hand."""
    topics = Topics(settings.namespace)
    async with AsyncExitStack() as stack:
        await ensure_topics(settings)
        database = await Database.connect(settings.redis)
        stack.push_async_callback(database.close)
        database.warn_unless_durable()
        extract = None
        if settings.extraction == "llm":
            llm = await open_llm(settings)
            stack.push_async_callback(llm.close)
            cache = ExtractionCache(database, settings.namespace)
            extract = Extractor(llm, cache, settings).extract
        store, embedder = await open_memory(database, settings)
        indexer = Indexer(store, embedder, extract)
        publisher = Publisher(settings.kafka)
        stack.push_async_callback(publisher.close)

        # The topics of one faust app share a fetcher, so slow documents would hold up trajectories.
        generation = store.generation.name
        inputs: list[tuple[type[Trajectory | Document], str, str]] = [
            (Trajectory, topics.trajectories, topics.stream_group(generation)),
            (Document, topics.documents, topics.document_group(generation)),
        ]
        readers = [
            Reader(settings.kafka, group, topic, Ingest(model, topics, indexer, publisher).handle)
            for model, topic, group in inputs
        ]
        try:
            async with asyncio.TaskGroup() as tasks:
                for reader in readers:
                    tasks.create_task(reader.run())
                for reader in readers:
                    await reader.started.wait()
                log.info("Stream worker ready: reading %s and %s.", *(r.topic for r in readers))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from failures.exceptions[0].__cause__
