"""The `hippostream` command. A subcommand's module is imported only when it is run."""

import argparse
import asyncio
import gc
import importlib
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence

from pydantic import ValidationError

from hippostream.cli.arguments import build_parser, settings_from
from hippostream.errors import HippostreamError, Refusal
from hippostream.schemas.wire import describe
from hippostream.settings import Settings
from hippostream.telemetry.logs import configure_logging

STOPPING_TIME = 25

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    # By default an idle OpenMP thread spins for long, on a core that another worker needs.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every terminal has every script
        sys.stdout.reconfigure(errors="backslashreplace")
    # An embedder's thread takes the lock after every text, and would wait 5 ms for it each time.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(20_000)  # at 700, a batch's objects are looked over many times
    try:
        settings = settings_from(arguments)
        configure_logging(as_json=settings.log_format == "json", verbose=arguments.verbose)
        return asyncio.run(_run(arguments, settings))
    except (HippostreamError, Refusal) as error:
        message = str(error)
    except ValidationError as error:
        message = describe(error)
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    print(f"hippostream: {message}", file=sys.stderr)
    return 1


async def _run(arguments: argparse.Namespace, settings: Settings) -> int:
    """A signal cancels the command, which cleans up as it unwinds. A second one hurries it."""
    received: list[int] = []
    task = asyncio.current_task()
    assert task

    def stop(number: int) -> None:
        received.append(number)
        task.cancel()
        if arguments.has_deadline:  # whatever is unfinished then is not acknowledged either
            deadline = threading.Timer(STOPPING_TIME, os._exit, [0])
            deadline.daemon = True
            deadline.start()

    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            asyncio.get_running_loop().add_signal_handler(number, stop, number)

    module, _, function = arguments.handler.partition(":")
    command = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    try:
        return int(await command(arguments, settings))
    except asyncio.CancelledError:
        if not received:
            raise
        return 0 if arguments.runs_until_stopped else 128 + received[0]
