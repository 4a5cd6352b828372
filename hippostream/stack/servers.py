"""One Kafka broker and one Redis on loopback, each with its data in a folder."""

import asyncio
import base64
import re
import shutil
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from hippostream.errors import HippostreamError, one_line
from hippostream.schemas.limits import MAX_OUTPUT_RECORD_BYTES
from hippostream.stack.conda import install
from hippostream.stack.java import find_java, kafka_jars
from hippostream.stack.ports import LOOPBACK, free_ports
from hippostream.stack.processes import output_of, running

Options = Mapping[str, object]

_REDIS_VERSION = "8.8"


@dataclass(frozen=True)
class LocalServer:
    name: str
    process: asyncio.subprocess.Process
    log: Path

    def stopped(self) -> HippostreamError:
        return HippostreamError(
            f"{self.name} stopped with status {self.process.returncode}. See {self.log}."
        )


@asynccontextmanager
async def redis_server(
    folder: Path, port: int, changes: Options | None = None
) -> AsyncIterator[LocalServer]:
    folder.mkdir(parents=True, exist_ok=True)
    options = {
        "bind": LOOPBACK,
        "port": port,
        "dir": folder,
        "appendonly": "yes",
        "appendfsync": "always",
        "save": "",
        "hz": 2,  # how often it wakes with nothing to do
        "maxmemory-policy": "noeviction",
        **(changes or {}),
    }
    command = [await _find_redis()]
    command += [word for name, value in options.items() for word in (f"--{name}", str(value))]
    async with _serving("Redis", command, folder, b"Ready to accept connections") as server:
        yield server


@asynccontextmanager
async def kafka_server(
    folder: Path,
    port: int,
    partitions: int,
    changes: Options | None = None,
    cluster_id: str | None = None,
) -> AsyncIterator[LocalServer]:
    folder.mkdir(parents=True, exist_ok=True)
    java_home = await find_java()
    java = [
        str(java_home / "bin" / "java"),
        "-Xmx768m",
        "-XX:TieredStopAtLevel=1",  # starts sooner, and leaves the cores to the models
        "-Dorg.slf4j.simpleLogger.showDateTime=true",
        "-cp",
        f"{await kafka_jars(java_home)}/*",
    ]
    config = folder / "server.properties"
    properties = {**_kafka_properties(folder / "data", port, partitions), **(changes or {})}
    config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()), "ascii")
    if not (folder / "data" / "meta.properties").exists():
        cluster_id = cluster_id or new_cluster_id()
        format_ = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}"]
        status, printed = await output_of([*java, *format_, "--config", config])
        if status:
            cause = next((line for line in printed.splitlines() if "Exception" in line), printed)
            raise HippostreamError(f"Kafka could not prepare {folder} ({one_line(cause)}).")
    command = [*java, "kafka.Kafka", str(config)]
    async with _serving("Kafka", command, folder, b"Kafka Server started") as server:
        yield server


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


@asynccontextmanager
async def _serving(
    name: str, command: Sequence[str], folder: Path, ready: bytes
) -> AsyncIterator[LocalServer]:
    log = folder / "server.log"
    with log.open("wb") as output:
        async with running(command, output) as process:
            server = LocalServer(name, process, log)
            while ready not in log.read_bytes():
                if process.returncode is not None:
                    raise server.stopped()
                await asyncio.sleep(0.1)
            yield server


async def _find_redis() -> str:
    if program := shutil.which("redis-server"):
        _, version = await output_of([program, "--version"])
        major = re.search(r"^Redis server v=(\d+)", version)
        if major and int(major[1]) >= 8:
            return program
    prefix = await install(f"redis-{_REDIS_VERSION}", f"redis-server={_REDIS_VERSION}")
    return str(prefix / "bin" / "redis-server")


def _kafka_properties(data: Path, port: int, partitions: int) -> Options:
    [controller] = free_ports(1)
    return {
        "process.roles": "broker,controller",
        "node.id": 1,
        "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{LOOPBACK}:{controller}",
        "advertised.listeners": f"PLAINTEXT://{LOOPBACK}:{port}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{LOOPBACK}:{controller}",
        "log.dirs": _escape(str(data)),
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
        # Or after a week without workers, every problem would be answered again.
        "offsets.retention.minutes": 2**31 - 1,
        "metadata.max.idle.interval.ms": 0,  # or the controller logs an empty record twice a second
        "group.initial.rebalance.delay.ms": 0,
        # For a topic that a producer creates by writing to it before any worker has run.
        "num.partitions": partitions,
        "log.retention.ms": -1,
        "message.max.bytes": MAX_OUTPUT_RECORD_BYTES,
    }


def _escape(text: str) -> str:
    """Java reads a properties file as Latin-1, so a path is written in UTF-16 escapes."""
    return re.sub(r"[^\w/.-]", _utf16_escapes, text, flags=re.ASCII)


def _utf16_escapes(character: re.Match[str]) -> str:
    units = character[0].encode("utf-16-be").hex(" ", 2).split()
    return "".join(f"\\u{unit}" for unit in units)
