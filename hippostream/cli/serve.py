"""The commands that run until they are stopped."""

import logging
from argparse import Namespace

from hippostream.settings import Settings, without_credentials

log = logging.getLogger(__name__)


async def up(arguments: Namespace, settings: Settings) -> int:
    from hippostream.stack.local import WORKERS, local_stack

    commands = () if arguments.services_only else (*WORKERS, "gateway")
    async with local_stack(settings, commands=commands) as stack:
        redis = without_credentials(settings.redis)
        log.info("Ready: Kafka at %s, Redis at %s. Ctrl-C stops.", settings.kafka, redis)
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


async def gateway(_: Namespace, settings: Settings) -> int:
    from hippostream.gateway.server import run_gateway

    await run_gateway(settings)
    return 0


async def mcp(arguments: Namespace, settings: Settings) -> int:
    from hippostream.gateway.mcp_server import run_mcp_server

    await run_mcp_server(settings, arguments.tenant)
    return 0
