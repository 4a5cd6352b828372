"""Publishes the rows of files, and counts their receipts."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import BaseModel

from hippostream.client import Client
from hippostream.errors import Refusal
from hippostream.importer.lines import read_lines
from hippostream.importer.shapes import to_source
from hippostream.outages import together
from hippostream.schemas import Document, Error, Trajectory

_IN_FLIGHT = 1024
_MOST_LISTED = 1000


class Rejection(BaseModel):
    file: str
    line: int
    code: str
    message: str


class Summary(BaseModel):
    read: int = 0
    indexed: int = 0
    duplicate: int = 0
    superseded: int = 0
    retracted: int = 0
    rejected: int = 0
    rejections: list[Rejection] = []
    warnings: list[str] = []

    @property
    def settled(self) -> int:
        return self.indexed + self.duplicate + self.superseded + self.retracted + self.rejected

    def reject(self, path: Path, line: int, error: Error) -> None:
        self.rejected += 1
        if len(self.rejections) < _MOST_LISTED:
            self.rejections.append(
                Rejection(file=str(path), line=line, code=error.code, message=error.message)
            )


class Import:
    def __init__(
        self, client: Client, tenant: str, *, keep_ids: bool, progress: Callable[[Summary], None]
    ) -> None:
        self.summary = Summary()
        self._client = client
        self._tenant = tenant
        self._keep_ids = keep_ids
        self._progress = progress
        self._room = asyncio.Semaphore(_IN_FLIGHT)
        self._latest: dict[tuple[str, str], asyncio.Task[None]] = {}

    async def run(self, paths: Sequence[Path]) -> Summary:
        async with together() as group:
            for path in paths:
                await self._read(path, group)
        self.summary.rejections.sort(key=lambda rejection: (rejection.file, rejection.line))
        return self.summary

    async def _read(self, path: Path, group: asyncio.TaskGroup) -> None:
        for line in read_lines(path):
            self.summary.read += 1
            try:
                source = to_source(line.fields(), self._tenant, keep_ids=self._keep_ids)
            except Refusal as refusal:
                self.summary.reject(path, line.number, refusal.error)
                self._progress(self.summary)
                continue
            await self._room.acquire()
            identity = source.tenant, source.source_id
            earlier = self._latest.get(identity)
            self._latest[identity] = group.create_task(
                self._publish(source, earlier, path, line.number)
            )

    async def _publish(
        self,
        source: Trajectory | Document,
        earlier: asyncio.Task[None] | None,
        path: Path,
        line: int,
    ) -> None:
        if earlier:  # of two rows with one id the later wins, so it needs a later time
            await earlier
        try:
            receipt = await self._client.remember(source, timeout=None)
        except Refusal as refusal:
            self.summary.reject(path, line, refusal.error)
        else:
            if len(self.summary.warnings) < _MOST_LISTED:
                self.summary.warnings += [f"{path}:{line}: {text}" for text in receipt.warnings]
            if receipt.error:
                self.summary.reject(path, line, receipt.error)
            elif receipt.status == "indexed":
                self.summary.indexed += 1
            elif receipt.status == "duplicate":
                self.summary.duplicate += 1
            elif receipt.status == "retracted":
                self.summary.retracted += 1
            else:
                self.summary.superseded += 1
        identity = source.tenant, source.source_id
        if self._latest[identity] is asyncio.current_task():
            del self._latest[identity]
        self._room.release()
        self._progress(self.summary)
