"""The commands that run until they are stopped."""

import asyncio
import logging
from typing import Annotated

from typer import Option

from hippostream.cli.app import Command, CommandContext, command
from hippostream.cli.flags import Name, Tenant
from hippostream.schemas import DEFAULT_TENANT
from hippostream.settings import without_credentials

log = logging.getLogger(__name__)


class ServerCommand(Command):
    runs_until_stopped = has_deadline = True


class GatewayCommand(ServerCommand):
    drains_the_proxy = True

    def new_event_loop(self) -> asyncio.AbstractEventLoop:
        import uvloop

        return uvloop.new_event_loop()


class Stack(ServerCommand):
    has_deadline = False  # it must outlive the processes that it stops


@command(cls=Stack)
async def up(
    context: CommandContext,
    services_only: Annotated[bool, Option(help="only Kafka and Redis")] = False,
) -> None:
    """Run Kafka, Redis, workers and the gateway here."""
    from hippostream.stack.local import WORKERS, local_stack

    commands = () if services_only else (*WORKERS, "gateway")
    async with local_stack(context.settings, commands=commands) as stack:
        redis = without_credentials(context.settings.redis)
        log.info("Ready: Kafka at %s, Redis at %s. Ctrl-C stops.", context.settings.kafka, redis)
        try:
            await stack.serve()
        finally:
            log.info("Stopping.")


@command(cls=ServerCommand)
async def stream_worker(context: CommandContext) -> None:
    """Index runs, solutions and documents."""
    from hippostream.streams.worker import run_stream_worker

    await run_stream_worker(context.settings)


@command(cls=ServerCommand)
async def query_worker(context: CommandContext) -> None:
    """Answer problems with an LLM."""
    from hippostream.workers.worker import run_query_worker

    await run_query_worker(context.settings)


@command(cls=GatewayCommand)
async def gateway(context: CommandContext) -> None:
    """Serve the proxy, advice, HTTP and the console."""
    import hippostream.actions.sql  # noqa: F401 - so that no agent waits for this import
    from hippostream.gateway.server import run_gateway

    await run_gateway(context.settings)


@command(cls=ServerCommand)
async def mcp(
    context: CommandContext,
    tenant: Tenant = DEFAULT_TENANT,
    data_subject: Annotated[Name | None, Option(help="the person that the model works for")] = None,
) -> None:
    """Serve MCP on standard input and output."""
    from hippostream.gateway.mcp_server import run_mcp_server

    await run_mcp_server(context.settings, tenant, data_subject)
