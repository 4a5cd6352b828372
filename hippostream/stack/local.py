"""Starts the servers and the workers, watches them, and stops them in order."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Awaitable, Coroutine, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from hippostream.database import Database
from hippostream.errors import HippostreamError
from hippostream.kafka.log import Log
from hippostream.kafka.topics import ensure_topics
from hippostream.models.extra import NO_LLM, has_llm
from hippostream.outages import retry_outages
from hippostream.settings import Settings
from hippostream.stack.ports import LOOPBACK, free_ports, require_free
from hippostream.stack.processes import running
from hippostream.stack.servers import LocalServer, kafka_server, redis_server
from hippostream.telemetry.monitor import STANDS_BY

T = TypeVar("T")

log = logging.getLogger(__name__)

WORKERS = ("stream-worker", "query-worker")


class LocalStack:
    def __init__(self, settings: Settings, exits: AsyncExitStack) -> None:
        self._settings = settings
        self._exits = exits
        self._watchers: list[asyncio.Task[HippostreamError]] = []

    async def start_servers(self) -> None:
        settings = self._settings
        kafka_port = _local_port(f"//{settings.kafka}", "HIPPOSTREAM_KAFKA")
        redis_port = _local_port(settings.redis, "HIPPOSTREAM_REDIS")
        require_free(kafka_port, "Kafka", "HIPPOSTREAM_KAFKA")
        require_free(redis_port, "Redis", "HIPPOSTREAM_REDIS")
        home = self._claim_home()
        log.info("Starting Redis and Kafka, with their data in %s.", home)
        for server in (
            redis_server(home / "redis", redis_port),
            kafka_server(home / "kafka", kafka_port, settings.partitions),
        ):
            self._watch(_watch_server(await self._exits.enter_async_context(server)))
        await (await Database.connect(settings.redis)).close()
        await ensure_topics(settings)
        async with aclosing(Log(settings)) as kafka_log:  # a new broker serves groups last
            await self.while_healthy(retry_outages(kafka_log.committed))

    async def start_workers(self, names: Sequence[str]) -> None:
        log.info("Starting the workers.")
        if "query-worker" in names and not has_llm(self._settings):
            log.warning("Advice and recall will work, but no problem is answered. %s", NO_LLM)
            names = [name for name in names if name != "query-worker"]
        readiness = []
        for number, name in enumerate(names):
            command = [sys.executable, "-P", "-m", "hippostream", name]
            environment = self._own(number).as_environment()
            drain_s = self._settings.proxy_drain_s if name == "gateway" else 0
            worker = running(command, asyncio.subprocess.PIPE, environment, drain_s)
            process = await self._exits.enter_async_context(worker)
            readiness.append(ready := asyncio.Event())
            self._watch(_watch_worker(name, process, ready))
        for ready in readiness:
            await self.while_healthy(ready.wait())

    async def while_healthy(self, work: Awaitable[T]) -> T:
        """Await the work, unless a server or a worker stops first."""
        task = asyncio.ensure_future(work)
        try:
            await asyncio.wait([task, *self._watchers], return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise next(watcher.result() for watcher in self._watchers if watcher.done())
            return task.result()
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def serve(self) -> NoReturn:
        await self.while_healthy(asyncio.Future[NoReturn]())

    def _own(self, number: int) -> Settings:
        """The processes serve their health on consecutive ports."""
        host, _, port = self._settings.monitor.rpartition(":")
        monitor = f"{host}:{int(port) and int(port) + number}"
        return self._settings.model_copy(update={"monitor": monitor})

    def _watch(self, watcher: Coroutine[Any, Any, HippostreamError]) -> None:
        self._watchers.append(asyncio.create_task(watcher))

    def _claim_home(self) -> Path:
        home = self._settings.home.expanduser().resolve()
        try:
            home.mkdir(parents=True, exist_ok=True)
            self._exits.enter_context(FileLock(home / "lock", blocking=False))
        except Timeout:
            raise HippostreamError(
                f"Another `hippostream up` uses {home}. Stop it, or set HIPPOSTREAM_HOME."
            ) from None
        except OSError as error:
            raise HippostreamError(
                f"Cannot write to {home} ({error.strerror}). Set HIPPOSTREAM_HOME to a folder."
            ) from error
        return home


@asynccontextmanager
async def local_stack(
    settings: Settings, *, commands: Sequence[str] = WORKERS
) -> AsyncIterator[LocalStack]:
    async with AsyncExitStack() as exits:
        stack = LocalStack(settings, exits)
        await stack.start_servers()
        if commands:
            await stack.start_workers(commands)
        yield stack


def on_free_ports(settings: Settings, home: Path) -> Settings:
    """Settings for a stack of its own, which touches no other."""
    kafka, redis, gateway = free_ports(3)
    return settings.model_copy(
        update={
            "kafka": f"{LOOPBACK}:{kafka}",
            "redis": f"redis://{LOOPBACK}:{redis}",
            "gateway": f"{LOOPBACK}:{gateway}",
            "monitor": f"{LOOPBACK}:0",
            "home": home,
        }
    )


def _local_port(url: str, setting: str) -> int:
    parts = urlsplit(url)
    if "," in url or parts.hostname not in (LOOPBACK, "localhost") or not parts.port:
        raise HippostreamError(
            f"The local stack listens on {LOOPBACK} only. Set {setting} to a port there; "
            "for services elsewhere, run `stream-worker` and `query-worker` alone."
        )
    return parts.port


async def _watch_server(server: LocalServer) -> HippostreamError:
    await server.process.wait()
    return server.stopped()


async def _watch_worker(
    name: str, process: asyncio.subprocess.Process, ready: asyncio.Event
) -> HippostreamError:
    """Pass on what the worker prints, and note when it says that it is ready."""
    assert process.stdout
    while printed := await process.stdout.read(2**16):
        sys.stderr.write(printed.decode(errors="replace"))
        sys.stderr.flush()
        if b" ready: " in printed:
            ready.set()
        if f"The {name} {STANDS_BY}".encode() in printed:
            return HippostreamError(f"The {name} cannot work; see above.")
    return HippostreamError(f"The {name} stopped with status {await process.wait()}; see above.")
