"""The CLI, with commands that only wait to be stopped."""

import asyncio
import sys
import threading

from hippostream import cli
from hippostream.cli.app import command
from hippostream.cli.commands.serve import ServerCommand
from hippostream.cli.output import warn


async def wait():
    try:
        warn("ready")
        await asyncio.Event().wait()
    finally:
        warn("cleaned up")


async def hang():
    try:
        await wait()
    finally:
        threading.Event().wait()


if __name__ == "__main__":
    command("task")(wait)
    command("server", cls=ServerCommand)(wait)
    command("hung-server", cls=ServerCommand)(hang)
    if "hung-server" in sys.argv:
        cli.STOPPING_TIME = 1
    sys.exit(cli.main())
