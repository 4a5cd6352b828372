"""Child processes that do not outlive this one."""

import asyncio
import ctypes
import os
import signal
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

_STOPPING_TIME = 30
_PR_SET_PDEATHSIG = 1


@asynccontextmanager
async def running(
    command: Sequence[str | Path],
    output: IO[bytes] | int,
    environment: Mapping[str, str] | None = None,
    drain_s: float = 0,
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Run a command for as long as the block lasts. It gets `drain_s` longer than most to stop."""
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=output,
        stderr=asyncio.subprocess.STDOUT,
        env={**os.environ, **(environment or {})},
        # Out of reach of the terminal's Ctrl-C, so that workers can stop before their services.
        start_new_session=True,
        # Should this process be killed outright, Linux tells the child.
        preexec_fn=(lambda: libc.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)) if libc else None,
    )
    try:
        yield process
    finally:
        try:
            with suppress(ProcessLookupError, TimeoutError):
                process.terminate()
                await asyncio.wait_for(process.wait(), _STOPPING_TIME + drain_s)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()


async def output_of(
    command: Sequence[str | Path], environment: Mapping[str, str] | None = None
) -> tuple[int, str]:
    """Run a command to its end. Returns its exit status and all that it printed."""
    async with running(command, asyncio.subprocess.PIPE, environment) as process:
        printed, _ = await process.communicate()
        return await process.wait(), printed.decode(errors="replace")
