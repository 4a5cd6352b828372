"""Makes the memory match a folder.

Nothing is kept beside the folder. Each of its sources has a mark in its metadata that says where it
came from, and an id that ends in the folder's own, so that no other source is ever touched.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from hippostream.client import Client
from hippostream.errors import HippostreamError, Refusal
from hippostream.importer.containers import File, find_files, name_of
from hippostream.importer.publishing import Import, Reading, in_a_thread
from hippostream.importer.reading import Read, SourceReader
from hippostream.importer.summary import ImportSummary
from hippostream.memory.store.store import Store
from hippostream.outages import together
from hippostream.schemas import Document, Receipt, Retraction, Trajectory, encode
from hippostream.schemas.fields import digest, epoch_ms, now_ms
from hippostream.schemas.inputs import MAX_PAGE_SIZE
from hippostream.schemas.limits import MAX_NAME_LENGTH
from hippostream.schemas.wire import check_size

_ID_LENGTH = 12
_RETRACTIONS_AT_ONCE = 1000
_TICK = timedelta(milliseconds=1)


class Mark(BaseModel):
    folder_id: str
    """It stays when the folder is renamed."""
    folder: str
    inode: str
    file: str
    content: str
    """A hash of the source, but for its id."""
    synced_at: int


class Held(NamedTuple):
    mark: Mark
    updated_at: datetime


class Sync:
    def __init__(
        self,
        reader: SourceReader,
        client: Client,
        progress: Callable[[ImportSummary], None],
        *,
        dry_run: bool,
    ) -> None:
        self._reader, self._client = reader, client
        self._progress, self._is_dry = progress, dry_run
        self._held: dict[str, Held] = {}
        self._present: set[str] = set()
        self._in_doubt: set[str] = set()
        """The files that were not wholly read and taken. They keep all their sources."""

    async def run(self, paths: Sequence[Path]) -> ImportSummary:
        if len(paths) != 1 or (paths[0].exists() and not paths[0].is_dir()) or str(paths[0]) == "-":
            raise HippostreamError("--sync takes one folder.")
        files, skipped = self._files_of(folder := paths[0])
        self._in_doubt |= {self._plain(path.relative_to(folder).as_posix()) for path in skipped}
        here = await self._recognised(folder)
        remember = None if self._is_dry else self._remember
        reads = self._marked(files, here)
        summary = await Import(self._reader, remember, self._progress).take(files, skipped, reads)
        if not self._present:
            summary.warn(f"{name_of(folder)}: nothing in it could be read, so nothing is retracted")
            return summary
        await self._retract_what_is_gone(summary)
        return summary

    def _files_of(self, folder: Path) -> tuple[list[File], list[Path]]:
        files, skipped = find_files([folder])
        for file in files:
            file.known_as = name_of(file.path.relative_to(folder).as_posix())
        return files, skipped

    async def _recognised(self, folder: Path) -> Mark:
        """Finds what the memory holds of the folder, and gives what all its marks share."""
        synced = await self._synced_folders()
        path, inode = self._plain(folder.resolve()), str(folder.stat().st_ino)
        marks = {
            folder_id: max((each.mark for each in held.values()), key=lambda mark: mark.synced_at)
            for folder_id, held in synced.items()
        }
        folder_id = next((each for each, latest in marks.items() if latest.folder == path), None)
        gone = {each: synced[each] for each, latest in marks.items() if _is_gone(latest.folder)}
        if not folder_id and gone:
            folder_id = await self._former_self(folder, inode, gone)
        unused = (digest(path, number)[:_ID_LENGTH] for number in count())
        folder_id = folder_id or next(each for each in unused if each not in synced)
        self._held = synced.get(folder_id, {})
        return Mark(
            folder_id=folder_id, folder=path, inode=inode, file="", content="", synced_at=now_ms()
        )

    async def _synced_folders(self) -> dict[str, dict[str, Held]]:
        folders: dict[str, dict[str, Held]] = defaultdict(dict)
        cursor = None
        while True:
            page = await self._client.sources(
                tenant=self._reader.tenant,
                where={"synced": True},
                limit=MAX_PAGE_SIZE,
                cursor=cursor,
            )
            for source in page.sources:
                try:
                    mark = Mark.model_validate((source.metadata or {}).get("sync"))
                except ValidationError:
                    continue
                if source.id.endswith(f"@{mark.folder_id}"):
                    folders[mark.folder_id][source.id] = Held(mark, source.updated_at)
            if not (cursor := page.next):
                return folders

    async def _former_self(
        self, folder: Path, inode: str, gone: dict[str, dict[str, Held]]
    ) -> str | None:
        """Finds the folder that was moved here, among those that are gone from their paths."""
        files, _ = self._files_of(folder)
        names = {self._plain(file.known_as) for file in files}
        async with aclosing(in_a_thread(self._reader.read_all(files))) as reads:
            contents = {_content(read.source) async for _, read in reads if isinstance(read, Read)}

        def likeness(folder_id: str) -> float:
            marks = [each.mark for each in gone[folder_id].values()]
            # A file system gives a deleted folder's inode to the next one, so it alone is no proof.
            was_renamed = any(
                mark.inode == inode and (mark.file in names or mark.content in contents)
                for mark in marks
            )
            return was_renamed + sum(mark.content in contents for mark in marks) / len(marks)

        likeliest = max(gone, key=likeness)
        return likeliest if likeness(likeliest) > 0.5 else None

    def _marked(self, files: Sequence[File], here: Mark) -> Iterator[Reading]:
        for file, read in self._reader.read_all(files):
            name = self._plain(file.known_as)
            if isinstance(read, Read):
                try:
                    mark = here.model_copy(update={"file": name})
                    source = _dated_by(file, self._as_synced(read.source, mark))
                except Refusal as refusal:
                    read = read.line, refusal
                else:
                    read = replace(read, source=source)
                    self._present.add(source.source_id)
            if not isinstance(read, Read):
                self._in_doubt.add(name)
            yield file, read

    def _as_synced(self, source: Trajectory | Document, mark: Mark) -> Trajectory | Document:
        if source.tenant != self._reader.tenant:
            fault = f"it names the tenant {source.tenant!r}, and a sync is of one tenant"
            raise Refusal("invalid_event", f"{fault}; give --tenant, or --map tenant=")
        own_id = source.source_id
        if len(own_id) >= MAX_NAME_LENGTH - _ID_LENGTH:
            own_id = digest(own_id)
        marks = {"synced": True, "sync": mark.model_dump() | {"content": _content(source)}}
        metadata = {"file": mark.file} | (source.metadata or {}) | marks
        source = source.model_copy(
            update={"id": f"{own_id}@{mark.folder_id}", "metadata": metadata}
        )
        check_size(encode(source))
        return source

    async def _remember(self, source: Trajectory | Document) -> Receipt | None:
        mark = Mark.model_validate((source.metadata or {})["sync"])
        held = self._held.get(source.source_id)
        if held and _says_the_same(held.mark, mark):
            return None
        if source.data_subject and await self._is_forgotten(source):
            return _kept_out(source)
        time = source.updated_at
        if held:  # the folder wins, whatever time a row states
            is_moved = held.mark.content == mark.content
            time = max(held.updated_at + _TICK, held.updated_at if is_moved else time or _now())
        receipt = await self._publish(source, time)
        if receipt.status in ("retracted", "superseded"):  # it was put back
            if await self._is_forgotten(source):
                return _kept_out(source)
            receipt = await self._publish(source, time := _now())
        if receipt.error:
            self._in_doubt.add(mark.file)
        else:
            self._held[source.source_id] = Held(mark, time or _now())
        return receipt

    async def _is_forgotten(self, source: Trajectory | Document) -> bool:
        """The folder overrules a retraction but not a forgetting, so such a row is not sent."""
        tenant, person = source.tenant, source.data_subject
        stated = epoch_ms(source.updated_at) if source.updated_at else 0

        async def read(store: Store) -> bool:
            [held] = await store.heads.read([(tenant, source.source_id)])
            if held.head.forgotten and not held.head.live and stated <= held.head.forgotten.time:
                return True
            time = source.existed_at
            return bool(person and time and await store.has_forgotten(tenant, person, time))

        return bool(await (await self._client.memory()).read(read))

    async def _publish(self, source: Trajectory | Document, time: datetime | None) -> Receipt:
        dated = source.model_copy(update={"updated_at": time})
        return await self._client.remember(dated, timeout=None)

    async def _retract_what_is_gone(self, summary: ImportSummary) -> None:
        gone = [
            source_id
            for source_id, held in self._held.items()
            if source_id not in self._present and not self._is_in_doubt(held.mark.file)
        ]
        if self._is_dry:
            for file, sources in Counter(self._held[each].mark.file for each in gone).items():
                summary.warn(f"{file}: a sync would retract {sources:,} of its sources")
            return
        for first in range(0, len(gone), _RETRACTIONS_AT_ONCE):
            async with together() as tasks:
                for source_id in gone[first : first + _RETRACTIONS_AT_ONCE]:
                    tasks.create_task(self._retract(source_id, summary))

    def _is_in_doubt(self, file: str) -> bool:
        """A subfolder that has become a link is not entered."""
        return not self._in_doubt.isdisjoint([file, *map(str, PurePosixPath(file).parents)])

    async def _retract(self, source_id: str, summary: ImportSummary) -> None:
        time = max(_now(), self._held[source_id].updated_at)
        retraction = Retraction(source_id=source_id, tenant=self._reader.tenant, updated_at=time)
        receipt = await self._client.retract(retraction, timeout=None)
        if receipt.status == "retracted":
            summary.retracted += 1
        else:
            summary.warn(f"{source_id}: it was not retracted, but {receipt.status}")
        self._progress(summary)

    def _plain(self, path: object) -> str:
        """As the memory would store it."""
        return str(self._reader.redactor.value(name_of(path), Counter()))


def _dated_by(file: File, source: Trajectory | Document) -> Trajectory | Document:
    """What a file holds existed when it was last written, whatever its rows' ids have become."""
    if not source.data_subject or source.begun_at:
        return source
    with suppress(OSError):  # it has gone since it was read
        written_at = datetime.fromtimestamp(max(file.path.stat().st_mtime, 1), UTC)
        return source.model_copy(update={"begun_at": written_at})
    return source


def _kept_out(source: Trajectory | Document) -> Receipt:
    """Makes the receipt that a stream worker would give a forgotten person's source."""
    return Receipt(
        event_id=source.source_id,
        tenant=source.tenant,
        kind=source.kind,
        status="retracted",
        warnings=["its data subject was forgotten, so it stays out"],
        topic="",
        partition=0,
        offset=0,
    )


def _content(source: Trajectory | Document) -> str:
    return digest(encode(source.model_copy(update={"id": None})).decode())


def _says_the_same(held: Mark, found: Mark) -> bool:
    return (held.folder, held.file, held.content) == (found.folder, found.file, found.content)


def _is_gone(folder: str) -> bool:
    """Or it is now a link to another place."""
    return not os.path.isdir(folder) or os.path.realpath(folder) != folder  # noqa: PTH112


def _now() -> datetime:
    return datetime.now(UTC)
