"""The servers of a run: one broker for all its processes, and a Redis for each.

A Redis costs next to nothing, and a test may fill its own without harm to another process.
"""

import asyncio
import os
import signal
from contextlib import AsyncExitStack, contextmanager, suppress

from filelock import FileLock

from hippostream import Settings
from hippostream.stack.local import on_free_ports
from hippostream.stack.ports import free_ports
from hippostream.stack.servers import redis_server
from tests.support.commands import Command


class SharedBroker:
    """The first process that needs it starts it, and the run's main process stops it."""

    def __init__(self, folder):
        self._folder, self._note = folder, folder / "pid-and-address"

    def address(self):
        with FileLock(self._folder / "starting"):
            if not self._note.exists():
                settings = on_free_ports(Settings(), self._folder)
                self._up = Command(settings, "up", "--services-only")
                try:
                    asyncio.run(self._up.ready("Ready:"))
                except BaseException:
                    self._up.close()
                    raise
                self._note.write_text(f"{self._up.process.pid} {settings.kafka}")
            return self._note.read_text().split()[1]

    def stop(self):
        if self._note.exists():
            with suppress(ProcessLookupError):  # Ctrl-C has reached it too
                os.kill(int(self._note.read_text().split()[0]), signal.SIGTERM)
            with FileLock(self._folder / "lock", timeout=120):
                pass  # `up` holds it until its servers have ended


@contextmanager
def local_services(broker, home):
    kafka, [port], exits = broker.address(), free_ports(1), AsyncExitStack()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(exits.enter_async_context(redis_server(home / "redis", port)))
        try:
            yield Settings(kafka=kafka, redis=f"redis://127.0.0.1:{port}", home=home)
        finally:
            runner.run(exits.aclose())


@contextmanager
def container_services():
    from testcontainers.community.kafka import KafkaContainer
    from testcontainers.community.redis import RedisContainer

    kafka = KafkaContainer().with_kraft()
    for name in ("REPLICATION_FACTOR", "MIN_ISR"):
        kafka.with_env(f"KAFKA_TRANSACTION_STATE_LOG_{name}", "1")
    redis = RedisContainer("redis:8.8.2")
    redis.with_command("redis-server --appendonly yes --appendfsync always")
    with kafka, redis:
        address = f"{redis.get_container_host_ip()}:{redis.get_exposed_port(6379)}"
        yield Settings(kafka=kafka.get_bootstrap_server(), redis=f"redis://{address}")
