"""A TCP relay on loopback, whose connections can be cut.

Like a name in the DNS, it can be led to another `target`, and those that are open stay as they are.
"""

import asyncio
from contextlib import suppress


class Proxy:
    def __init__(self, port, target):
        self.port, self.target = port, target
        self._writers = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", self.port)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def cut(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _relay(self, reader, writer):
        self._writers.add(writer)  # a cut must not miss one that is still on its way to a target
        try:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target)
        except OSError:
            self._writers.discard(writer)
            writer.close()
        else:
            await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        self._writers.add(writer)
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
                await writer.drain()
        self._writers.discard(writer)
        writer.close()
