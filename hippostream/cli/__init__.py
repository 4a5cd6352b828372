"""The `hippostream` command."""

import asyncio
import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence

from pydantic import ValidationError
from typer import Exit, TyperException

from hippostream.cli import commands as commands
from hippostream.cli.app import CommandContext, parse
from hippostream.cli.output import warn
from hippostream.errors import HippostreamError, Refusal
from hippostream.schemas.wire import describe
from hippostream.settings import Settings
from hippostream.telemetry.logs import configure_logging

STOPPING_TIME = 25
EXPECTED_ENDS = Exit, TyperException, HippostreamError, Refusal, ValidationError


def main(argv: Sequence[str] | None = None) -> int:
    # By default an idle OpenMP thread spins for long, on a core that another worker needs.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every terminal has every script
        sys.stdout.reconfigure(errors="backslashreplace")
    # An embedder's thread takes the lock after every text, and would wait 5 ms for it each time.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(20_000)  # at 700, a batch's objects are looked over many times
    atexit.register(gc.freeze)  # or Python looks all objects over once more as it exits
    try:
        context = parse(sys.argv[1:] if argv is None else argv)
        settings = context.read_settings()
        configure_logging(as_json=settings.log_format == "json", verbose="verbose" in context.meta)
        with asyncio.Runner(loop_factory=context.command.new_event_loop) as runner:
            return runner.run(_run(context, settings))
    except EXPECTED_ENDS as end:
        return report(end)
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE


def report(end: Exception) -> int:
    """Say in one line why a command has ended early, and return its exit status."""
    if isinstance(end, Exit):  # as after --help
        return end.exit_code
    if isinstance(end, TyperException):
        warn(f"hippostream: {' '.join(end.format_message().split())} (see --help)")
        return 2
    warn(f"hippostream: {describe(end) if isinstance(end, ValidationError) else end}")
    return 1


async def _run(context: CommandContext, settings: Settings) -> int:
    """A signal cancels the command, which cleans up as it unwinds. A second one hurries it."""
    received: list[int] = []
    task = asyncio.current_task()
    assert task

    def stop(number: int) -> None:
        received.append(number)
        task.cancel()
        if context.command.has_deadline:  # whatever is unfinished then is not acknowledged either
            drain = settings.proxy_drain_s if context.command.drains_the_proxy else 0
            deadline = threading.Timer(STOPPING_TIME + drain, os._exit, [0])
            deadline.daemon = True
            deadline.start()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    try:
        return await context.run(settings)
    except asyncio.CancelledError:
        if not received:
            raise
        return 0 if context.command.runs_until_stopped else 128 + received[0]
