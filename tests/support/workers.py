import asyncio
import socket
from contextlib import suppress

from hippostream.cli import STOPPING_TIME
from hippostream.gateway.server import run_gateway
from hippostream.streams.worker import run_stream_worker
from hippostream.workers.worker import run_query_worker
from tests.support.waiting import eventually


def _listens(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


class Workers:
    """Workers in the test's own process, which saves the time of starting one."""

    def __init__(self, settings):
        self._settings = settings
        self._tasks = []

    def stream(self, **changes):
        return self._start(run_stream_worker, changes)

    def query(self, **changes):
        return self._start(run_query_worker, changes)

    async def gateway(self, **changes):
        self._start(run_gateway, changes)
        host, port = changes.get("gateway", self._settings.gateway).split(":")
        await eventually(lambda: _listens(host, int(port)))

    async def everything(self, **changes):
        self.stream(**changes)
        self.query(**changes)
        await self.gateway(**changes)

    async def stop(self):
        tasks, self._tasks = self._tasks, []
        for task in tasks:
            task.cancel()
            # A library may swallow the first. A process would end by then.
            asyncio.get_running_loop().call_later(STOPPING_TIME, task.cancel)
        for task in tasks:
            with suppress(asyncio.CancelledError):
                await task

    def _start(self, run, changes):
        test = asyncio.current_task()
        worker = asyncio.create_task(run(self._settings.model_copy(update=changes)))
        # Or the test would wait for a worker that has failed. `stop` raises the failure.
        worker.add_done_callback(lambda _: worker.cancelled() or test.cancel())
        self._tasks.append(worker)
