"""Publishes the rows of files, and counts their receipts."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import partial
from itertools import islice
from pathlib import Path
from types import GeneratorType
from typing import TYPE_CHECKING

from hippostream.errors import HippostreamError, Refusal
from hippostream.importer.containers import CONFINEMENT, File, find_files, name_of
from hippostream.importer.parts import bring_back, surplus_parts
from hippostream.importer.reading import Read, SourceReader
from hippostream.importer.summary import FileSummary, ImportSummary
from hippostream.outages import together
from hippostream.schemas import Document, Receipt, Trajectory, encode

if TYPE_CHECKING:
    from hippostream.client import Client

Remember = Callable[[Trajectory | Document], Awaitable[Receipt | None]]
"""Gives None for a source that the memory is known to have, which it does not publish."""
Reading = tuple[File, Read | tuple[int, Refusal]]

_SLOTS = 2048  # for rows in flight: several batches, so that no worker waits for us
_BYTES_A_SLOT = 2**14
_ROWS_A_TURN = 64
_SECONDS_A_TURN = 0.1


class Import:
    def __init__(
        self,
        reader: SourceReader,
        remember: Remember | None,
        progress: Callable[[ImportSummary], None],
    ) -> None:
        """Without `remember` it is a dry run."""
        self._summary = ImportSummary()
        self._reader = reader
        self._remember = remember
        self._progress = progress
        self._room = asyncio.Semaphore(_SLOTS)
        self._latest: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._kept_out: dict[str, Document] = {}
        """The later parts of documents that met a retraction."""

    async def run(self, paths: Sequence[Path], client: "Client | None" = None) -> ImportSummary:
        """With a client, an edited document ends up with just the parts that it now has."""
        files, skipped = find_files(paths)
        summary = await self.take(files, skipped, self._reader.read_all(files))
        try:
            for file in files:
                if client and file.parts:
                    await self._settle_parts(client, file)
        except HippostreamError as error:  # nothing else of an import needs Redis
            summary.warn(f"a long document that was shortened may keep its old end: {error}")
        return summary

    async def _settle_parts(self, client: "Client", file: File) -> None:
        for surplus in await surplus_parts(client, self._reader.tenant, file.parts[0], file.parts):
            await client.retract(surplus, timeout=None)
            self._summary.retracted += 1
        for part in filter(None, map(self._kept_out.get, file.parts[1:])):
            if await bring_back(client, file, part):
                self._summary.retracted -= 1
                self._summary.indexed += 1

    async def take(
        self, files: Sequence[File], skipped: Sequence[Path], reads: Iterator[Reading]
    ) -> ImportSummary:
        for path in skipped:
            self._summary.warn(f"{name_of(path)}: left out for its kind; name it to have it read")
        async with together() as tasks, aclosing(in_a_thread(reads)) as coming:
            await self._read(files, coming, tasks)
        self._summary.rejections.sort(key=lambda rejection: (rejection.file, rejection.line))
        return self._summary

    async def _read(
        self, files: Sequence[File], reads: AsyncIterator[Reading], tasks: asyncio.TaskGroup
    ) -> None:
        summary = self._summary
        of_files = {file: summary.begin(file) for file in files}
        async for file, read in reads:
            of_file = of_files[file]
            summary.read += 1
            if summary.read % _ROWS_A_TURN == 0:
                self._progress(summary)
            if not isinstance(read, Read):
                summary.reject(of_file, read[0], read[1].error)
                continue
            try:
                of_file.note(read, sampling=not self._remember)
            except Refusal as refusal:
                summary.reject(of_file, read.line, refusal.error)
                continue
            summary.note(of_file, read)
            if self._remember:
                for _ in range(slots := 1 + len(encode(read.source)) // _BYTES_A_SLOT):
                    await self._room.acquire()
                identity = read.source.tenant, read.source.source_id
                publishing = self._publish(
                    self._remember, of_file, read, self._latest.get(identity)
                )
                self._latest[identity] = tasks.create_task(publishing)
                self._latest[identity].add_done_callback(partial(self._release, slots))
        for file, of_file in of_files.items():
            of_file.container = file.container
            for warning in file.warnings:
                summary.warn(f"{of_file.file}: {warning}")

    async def _publish(
        self, remember: Remember, file: FileSummary, read: Read, earlier: asyncio.Task[None] | None
    ) -> None:
        if earlier:  # of two rows with one id the later wins, so it needs a later time
            await earlier
        if receipt := await remember(read.source):
            self._summary.settle(file, read.line, receipt)
            part, is_kept_out = read.source, receipt.status == "retracted"
            if is_kept_out and isinstance(part, Document) and "#" in part.source_id:
                self._kept_out[part.source_id] = part
        else:
            self._summary.duplicate += 1
        identity = read.source.tenant, read.source.source_id
        if self._latest[identity] is asyncio.current_task():
            del self._latest[identity]
        self._progress(self._summary)

    def _release(self, slots: int, _: object) -> None:
        for _ in range(slots):
            self._room.release()


async def in_a_thread(reads: Iterator[Reading]) -> AsyncGenerator[Reading]:
    """A large document takes minutes, during which receipts and Ctrl-C must be attended to."""

    def turn() -> list[Reading]:
        taken, end = [], time.monotonic() + _SECONDS_A_TURN
        for read in islice(reads, _ROWS_A_TURN):
            taken.append(read)
            if time.monotonic() > end:
                break
        return taken

    thread = ThreadPoolExecutor(1)  # always the same one, as SQLite demands
    try:
        while taken := await asyncio.wrap_future(thread.submit(turn)):
            for read in taken:
                yield read
    finally:
        CONFINEMENT.stop()
        if isinstance(reads, GeneratorType):
            thread.submit(reads.close)
        thread.shutdown(wait=False)
