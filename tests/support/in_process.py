"""The CLI in the test's own process, which saves the second or two that its imports take."""

import io
import logging
import os
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from contextvars import ContextVar
from dataclasses import asdict
from typing import NamedTuple
from unittest.mock import patch

from hippostream import cli
from hippostream.cli.app import parse
from hippostream.telemetry.logs import EVENT_LOG

_is_command = ContextVar("is_command", default=False)


class Finished(NamedTuple):
    status: int
    stdout: str
    stderr: str


async def run_in_process(settings, *arguments):
    """It takes over standard output and error, so only one command can run at a time."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace") for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err), _logging_to(err):
        try:
            call = parse([str(each) for each in arguments])
            with patch.dict(os.environ, settings.as_environment()):
                own = call.read_settings().with_timings(**asdict(settings.timings))
            status = await call.run(own)
        except cli.EXPECTED_ENDS as end:
            status = cli.report(end)
    return Finished(status, *(each.detach().getvalue().decode() for each in (out, err)))


@contextmanager
def _logging_to(stream):
    """The command's own lines, and not those of workers that run beside it."""
    logger, handler = logging.getLogger("hippostream"), logging.StreamHandler(stream)
    handler.addFilter(lambda record: _is_command.get() and record.name != EVENT_LOG)
    level, token = logger.level, _is_command.set(True)
    logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        _is_command.reset(token)
