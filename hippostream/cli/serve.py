"""The commands that run until they are stopped."""

import logging
from argparse import Namespace

from hippostream.settings import Settings

log = logging.getLogger(__name__)


async def up(arguments: Namespace, settings: Settings) -> int:
    from hippostream.stack.local import local_stack

    async with local_stack(settings, workers=not arguments.services_only) as stack:
        log.info("Ready: Kafka at %s, Redis at %s. Ctrl-C stops.", settings.kafka, settings.redis)
        try:
            await stack.serve()
        finally:
            log.info("Stopping.")


async def stream_worker(_: Namespace, settings: Settings) -> int:
    from hippostream.streams.worker import run_stream_worker

    await run_stream_worker(settings)
    return 0


async def query_worker(_: Namespace, settings: Settings) -> int:
    from hippostream.workers.worker import run_query_worker

    await run_query_worker(settings)
    return 0
