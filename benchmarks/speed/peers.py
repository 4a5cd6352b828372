"""Runs mem0 on a real pgvector server, in a process of its own."""

import asyncio
import os
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from benchmarks.speed.bench import Bench
from hippostream.stack.conda import install
from hippostream.stack.ports import free_ports
from hippostream.stack.processes import output_of, running

_MEM0 = "mem0ai==2.2.1", "psycopg[binary,pool]"
_NOBODY = 65534


async def ask_peer(bench: Bench, task: str, **inputs: Any) -> Any:
    """Runs a function of peer_tasks.py, and returns its result."""
    environment = {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(bench.out / "mem0-home")}
    finished = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-m", "benchmarks.speed.peer_tasks", task, bench.out / "mem0"],
        input=orjson.dumps(inputs, option=orjson.OPT_SERIALIZE_NUMPY),
        env=os.environ | environment,
        capture_output=True,
    )
    if finished.returncode:
        raise RuntimeError(finished.stderr.decode())
    return orjson.loads(finished.stdout.splitlines()[-1])


@asynccontextmanager
async def pgvector(bench: Bench) -> AsyncIterator[str]:
    """Yields the URL of an empty server, with mem0 installed beside the results."""
    if not (bench.out / "mem0").exists():
        uv = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable]
        await run_to_success(*uv, "--target", bench.out / "mem0", *_MEM0)
    [port] = free_ports(1)
    with TemporaryDirectory() as folder:
        programs = await install("pgvector", "postgresql", "pgvector", into=Path(folder)) / "bin"
        (data := Path(folder) / "data").mkdir()
        user = []
        if os.geteuid() == 0:  # which Postgres refuses
            Path(folder).chmod(0o755)
            shutil.chown(data, _NOBODY, _NOBODY)
            user = ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
        await run_to_success(*user, programs / "initdb", "-D", data, "-U", "mem0", "-E", "UTF8")
        options = f"--port={port}", f"--unix_socket_directories={data}", "--shared_buffers=1GB"
        async with running(
            [*user, programs / "postgres", "-D", data, *options], subprocess.DEVNULL
        ):
            while (await output_of([programs / "pg_isready", "-h", "127.0.0.1", "-p", str(port)]))[
                0
            ]:
                await asyncio.sleep(0.2)
            yield f"postgresql://mem0@127.0.0.1:{port}/postgres"


async def run_to_success(*command: str | Path) -> None:
    status, printed = await output_of(command)
    if status:
        raise RuntimeError(printed)
