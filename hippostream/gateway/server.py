"""Runs the gateway."""

import asyncio
import logging
import socket
from contextlib import AbstractContextManager, AsyncExitStack, aclosing, nullcontext, suppress
from urllib.parse import urlsplit

import uvicorn

from hippostream.client import Client
from hippostream.errors import HippostreamError, Outage
from hippostream.gateway.access.callers import Access, is_loopback
from hippostream.gateway.access.key_requirement import KeyRequirement
from hippostream.gateway.access.revocations import Revocations
from hippostream.gateway.app import build_app
from hippostream.gateway.routes.proxy import ProxyRoute
from hippostream.kafka.log import Log
from hippostream.outages import together
from hippostream.proxy import open_proxy
from hippostream.runtime.health_checks import HealthChecks
from hippostream.runtime.pace import Pace
from hippostream.settings import Settings
from hippostream.telemetry.health import Health
from hippostream.telemetry.monitor import monitored

log = logging.getLogger(__name__)

_DRAIN_TIME = 3
_BACKLOG = 2048
# A request that meets the closing of its connection is lost, so the caller must close first.
# httpx does after 5 s, as uvicorn would, and load balancers commonly after 60 s.
_KEEP_ALIVE = 75
_RECONCILING_INTERVAL = 15


class _GatewayServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, to see whether it should stop."""
        while not self.stopping.is_set():
            await self.on_tick(0)  # which renews the Date header
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), 1)

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # the command has them, and cancels us


async def run_gateway(settings: Settings) -> None:
    """Serve until cancelled, then give the requests in flight a moment."""
    async with monitored("gateway", settings.monitor) as health:
        await _serve(settings, health)


async def _serve(settings: Settings, health: Health) -> None:
    address = urlsplit(f"//{settings.gateway}")
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(Client(settings))
        kafka_log = await stack.enter_async_context(aclosing(Log(settings)))
        memory = await client.memory()
        memory.database.patience = settings.timings.redis_patience
        requirement = KeyRequirement(memory, kafka_log, settings)
        if not is_loopback(address.hostname) and not await requirement.holds():
            raise HippostreamError(
                "Without API keys the gateway listens on loopback only. "
                "Run `hippostream create-key`, or correct HIPPOSTREAM_GATEWAY."
            )
        access = Access(memory, requirement)
        await access.read_keys()
        revocations = Revocations(memory.api_keys, requirement, kafka_log, settings)
        with suppress(Outage):  # the proxy serves without Kafka
            await requirement.reconcile()
            await revocations.read()
        relay = await stack.enter_async_context(open_proxy(client))
        proxy = ProxyRoute(build_app(client, access), relay, access)
        config = uvicorn.Config(
            proxy,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            backlog=_BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE,
            timeout_graceful_shutdown=_DRAIN_TIME,
        )
        server, pace = _GatewayServer(config), Pace(settings.timings)
        checks = HealthChecks(kafka_log, memory, pace, lambda: server.server_state.total_requests)
        with _listener(address.hostname or "", address.port or 0) as listener:
            serving = asyncio.create_task(server.serve([listener]))
            try:
                async with together() as tasks:
                    tasks.create_task(pace.repeat(memory.prepare))
                    tasks.create_task(pace.repeat(access.read_keys, slackens=False))
                    tasks.create_task(pace.repeat(requirement.reconcile, _RECONCILING_INTERVAL))
                    tasks.create_task(pace.repeat(revocations.follow, slackens=False))
                    tasks.create_task(pace.repeat(revocations.reconcile, _RECONCILING_INTERVAL))
                    tasks.create_task(checks.run(health))
                    ready = "Gateway ready: the console is at http://%s; health and metrics at %s."
                    log.info(ready, settings.gateway, health.url)
                    await asyncio.shield(serving)
            finally:
                if proxy.in_flight:
                    config.timeout_graceful_shutdown = settings.proxy_drain_s
                    log.info("Waiting up to %d s for replies of models.", settings.proxy_drain_s)
                server.stopping.set()
                await serving


def _listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise HippostreamError(
            f"The gateway cannot listen on {host}:{port} ({error.strerror}). "
            "Stop what listens there, or correct HIPPOSTREAM_GATEWAY."
        ) from error
    # Connections inherit it. Without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
