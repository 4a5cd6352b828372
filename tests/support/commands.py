"""The CLI, in processes of its own."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile

from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]


class Command:
    def __init__(self, settings, *arguments, module="hippostream", **environment):
        self.settings = settings
        self._stdout, self._stderr = TemporaryFile(), TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            env={**os.environ, **settings.as_environment(), **environment},
            cwd=ROOT if module != "hippostream" else None,
            stdout=self._stdout,
            stderr=self._stderr,
        )

    @property
    def stdout(self):
        return os.pread(self._stdout.fileno(), 2**24, 0).decode()

    @property
    def stderr(self):
        return os.pread(self._stderr.fileno(), 2**24, 0).decode()

    async def ready(self, sign="ready"):
        await eventually(lambda: sign in self.stderr or self.process.poll() is not None, 600)
        assert self.process.poll() is None, self.stderr
        return self

    @property
    def monitor(self):
        return re.search(r"health and metrics at (http://[\d.]+:\d+)", self.stderr)[1]

    async def status(self):
        return await asyncio.to_thread(self.process.wait, 500)

    def close(self):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()
            print(self.stderr, file=sys.stderr)
            self._stdout.close()
            self._stderr.close()
