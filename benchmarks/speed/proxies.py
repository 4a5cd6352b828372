"""The servers that the proxy's benchmark calls: a provider, our gateway, and LiteLLM's proxy."""

import asyncio
import secrets
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from benchmarks.speed.bench import Bench, processes
from benchmarks.speed.peers import run_to_success
from hippostream import Trajectory
from hippostream.schemas import DEFAULT_TENANT
from hippostream.stack.ports import free_ports
from hippostream.stack.processes import running

LITELLM = "litellm[proxy]==1.108.22"

_NOT_TO_DOWNLOAD = """
    MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES
    """.split()

Messages = list[dict[str, Any]]


class Server(NamedTuple):
    url: str
    process_id: int
    headers: dict[str, str]

    @property
    def cpu_seconds(self) -> float:
        """What all of its threads have used so far."""
        return time.clock_gettime(~self.process_id << 3 | 2)  # as in clock_getcpuclockid(3)


@asynccontextmanager
async def upstream(bench: Bench, replies: Messages) -> AsyncIterator[Server]:
    (file := bench.out / "replies.json").write_bytes(orjson.dumps(replies))
    command = [sys.executable, "-m", "benchmarks.speed.upstream", str(file)]
    async with _listening(command, bench.out / "upstream.log") as server:
        yield server


@asynccontextmanager
async def gateway(bench: Bench, upstream: Server, rows: Messages) -> AsyncIterator[Server]:
    """It publishes the runs, but no worker takes them in, as that would load LiteLLM's turns."""
    address = f"127.0.0.1:{free_ports(1)[0]}"
    async with bench.namespace(gateway=address, upstream_url=upstream.url) as client:
        async with processes(client.settings, "stream-worker"):
            runs = (Trajectory(messages=r["messages"], scope=r.get("fleet", "")) for r in rows)
            await asyncio.gather(*(client.remember(run, timeout=None) for run in runs))
        memory = await client.memory()
        key, _ = await memory.api_keys.create(DEFAULT_TENANT, "write")
        async with processes(client.settings, "gateway") as [command]:
            url = f"http://{address}/proxy/v1"
            yield Server(url, command.process.pid, {"X-Hippostream-Key": key})
        if not (await memory.runs.recent(DEFAULT_TENANT).stretch(None, 1)).positions:
            raise RuntimeError("The proxy gave no advice, so its times would be too good.")


@asynccontextmanager
async def litellm(bench: Bench, upstream: Server) -> AsyncIterator[Server]:
    """With one model, the one key that it requires, and no database, cache or callbacks."""
    home, uv = bench.out / "litellm", [sys.executable, "-m", "uv"]
    if not (program := home / "bin" / "litellm").exists():
        await run_to_success(*uv, "venv", "--clear", "--python", sys.executable, home)
        await run_to_success(*uv, "pip", "install", "--python", home, LITELLM)
    model = {"model": "openai/scripted", "api_base": upstream.url, "api_key": "none"}
    config = {"model_list": [{"model_name": "scripted", "litellm_params": model}]}
    (config_file := home / "config.yaml").write_bytes(orjson.dumps(config))
    options = "--config", config_file, "--telemetry", "False", "--host", "127.0.0.1"
    options += "--keepalive_timeout", "75", "--port"  # or under load it hangs up on callers
    key = f"sk-{secrets.token_hex(32)}"
    async with _listening(
        [program, *options],
        bench.out / "litellm.log",
        LITELLM_MASTER_KEY=key,
        LITELLM_MODE="PRODUCTION",
        LITELLM_LOG="ERROR",
        **{f"LITELLM_LOCAL_{name}": "True" for name in _NOT_TO_DOWNLOAD},
    ) as server:
        yield server._replace(headers={"Authorization": f"Bearer {key}"})


@asynccontextmanager
async def _listening(
    command: Sequence[str | Path], log: Path, **environment: str
) -> AsyncIterator[Server]:
    """The command gets a port as its last argument."""
    [port] = free_ports(1)
    with log.open("wb") as output:
        async with running([*command, str(port)], output, environment) as process:
            while not await _is_open(port):
                if process.returncode is not None:
                    raise RuntimeError(log.read_text())
                await asyncio.sleep(0.2)
            yield Server(f"http://127.0.0.1:{port}/v1", process.pid, {})


async def _is_open(port: int) -> bool:
    with suppress(OSError):
        _, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.close()
        return True
    return False
