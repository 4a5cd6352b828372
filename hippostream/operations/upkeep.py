"""The calls of a client that look after a whole namespace, and not one tenant's memory."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from hippostream.kafka.log import Activity
from hippostream.memory import Memory
from hippostream.memory.model.generation import FORMAT
from hippostream.operations import backup
from hippostream.operations.connection import DEFAULT_TIMEOUT, Connection
from hippostream.operations.dead_letters import (
    DeadLetter,
    DeadLetterFilter,
    DeadLetterQueue,
    Unowned,
)
from hippostream.operations.erasure.remains import Remains, Sought, find_remains
from hippostream.operations.erasure.sweeping import Swept, sweep
from hippostream.operations.erasure.trimming import Trimmed, Trimming
from hippostream.operations.export_file import ExportFile
from hippostream.operations.rebuild import Progress, Rebuild, Rebuilt, abort_rebuild
from hippostream.operations.upgrading.old_mutes import mutings_for_export, mutings_for_memory
from hippostream.operations.upgrading.whole_evidence import evidence_from
from hippostream.reasoning.extraction.extractor import extraction
from hippostream.runtime.replay import changes_since, note_format_1_offsets
from hippostream.schemas import (
    DEFAULT_TENANT,
)
from hippostream.settings import Settings


class Upkeep(Connection):
    async def activity(self) -> dict[str, Activity]:
        """Reports on each topic that workers read, for all tenants together."""
        await self._exchange.prepare()
        return await self._log.activity()

    async def dead_letters(
        self,
        *,
        tenant: str | None = None,
        code: str | None = None,
        origins: Sequence[str] = (),
        limit: int = 100,
        reach: int | None = None,
    ) -> list[DeadLetter]:
        """Newest first. With `reach`, only so many records of each partition are read."""
        letters = await self._dead_letters()
        return await letters.latest(DeadLetterFilter(tenant, code, origins), limit, reach)

    async def unowned_letters(self, *, reach: int | None = None) -> list[Unowned]:
        """Counts of the dead letters whose tenant could not be read."""
        return await (await self._dead_letters()).unowned(reach)

    async def republish(
        self, *, tenant: str | None = None, code: str | None = None, origins: Sequence[str] = ()
    ) -> dict[str, int]:
        """Publish dead letters again, with their original times. They are then no longer listed."""
        letters = await self._dead_letters()
        return await letters.republish(
            DeadLetterFilter(tenant, code, origins), self._exchange.publish
        )

    async def export(self, path: Path | str, *, tenant: str | None = None) -> dict[str, int]:
        """Write every tenant, or one, to a file. Returns its entries' count by type."""
        return await backup.export(await self.memory(), self._log, Path(path), tenant)

    async def restore(
        self,
        path: Path | str,
        *,
        tenant: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: Progress = lambda done, total: None,
    ) -> dict[str, int]:
        """Add an export, or one tenant of it. Returns its entries' count by status."""
        file = await asyncio.to_thread(ExportFile, Path(path))
        submit = partial(self._journal, timeout=timeout)
        statuses = await backup.restore(file, tenant, submit, progress)
        for muting in await (await self.memory()).read(mutings_for_export, file, tenant) or ():
            await submit(muting)
        return statuses

    async def trim(
        self, path: Path | str, *, erasing: Sequence[str] = (), tenant: str = DEFAULT_TENANT
    ) -> Trimmed:
        """Export all tenants, and delete the records of every topic that are no longer needed.

        Of the dead letters, only those of the tenant go that hold one of the texts in `erasing`.
        One that names a data subject stays, unless that is among the texts.
        """
        await self._exchange.prepare()
        trimming = Trimming(await self.memory(), self._log, self._exchange.publish)
        return await trimming.run(Path(path), Sought(tenant, erasing) if erasing else None)

    async def sweep(self, *, tenant: str | None = None, verdicts: bool = False) -> Swept:
        """Drop the tombstones, and if asked the verdicts, that are older than all of the log."""
        await self._exchange.prepare()
        return await sweep(await self.memory(), self._log, tenant, verdicts)

    async def remains(self, *texts: str, tenant: str = DEFAULT_TENANT) -> list[Remains]:
        """Where Redis and Kafka hold any of these texts for a tenant. It reads all of both."""
        await self._exchange.prepare()
        return await find_remains(await self.memory(), self._log, Sought(tenant, texts))

    async def rebuild(
        self,
        *,
        embedder: str | None = None,
        shards: int | None = None,
        from_export: Path | str | None = None,
        allow_gaps: bool = False,
        progress: Progress = lambda done, total: None,
    ) -> Rebuilt:
        """Replay the log into a new generation, on the stream workers or else here, and switch."""
        file = await asyncio.to_thread(ExportFile, Path(from_export)) if from_export else None
        changes = {"embedder": embedder, "shards": shards, "max_tokens": self.settings.token_limit}
        settings = Settings.model_validate(
            dict(self.settings) | {name: v for name, v in changes.items() if v is not None}
        )
        memory = await self.memory()
        settings = await memory.bookkeeping.with_workers_intake(settings)
        await self._exchange.prepare()
        await note_format_1_offsets(memory, self._exchange.publish)
        await self.publish_changes(await memory.read_what_is_left(mutings_for_memory) or ())
        async with extraction(memory.database, settings) as extract:
            reread = partial(changes_since, self._log)
            memory = Memory(memory.database, settings, extract=extract, reread=reread)
            rebuilt = await Rebuild(self._log, memory, settings, file, allow_gaps, progress).run()
        if file:
            await self.publish_changes(await memory.read(mutings_for_export, file) or ())
        return rebuilt

    async def upgrade(self, *, progress: Progress = lambda done, total: None) -> Rebuilt | None:
        """Bring the memory to the present storage format while it serves. None if it has that."""
        memory = await self.memory()
        if not (current := await memory.generations.read()) or current.live.format == FORMAT:
            return None
        await self._exchange.prepare()
        reading = Memory(
            memory.database, await memory.bookkeeping.with_workers_intake(self.settings)
        )
        with TemporaryDirectory(prefix="hippostream-upgrade-") as folder:
            path = Path(folder, "export.jsonl.gz")  # the log may be trimmed
            async with evidence_from(self._log, reading, Path(folder)) as amend:
                await backup.export(memory, self._log, path, None, amend)
            return await self.rebuild(from_export=path, progress=progress)

    async def abort_rebuild(self) -> bool:
        """Delete what an unfinished rebuild has made. Returns whether there was one."""
        return await abort_rebuild(await self.memory())

    async def _dead_letters(self) -> DeadLetterQueue:
        await self._exchange.prepare()
        return DeadLetterQueue(self._log, await self.memory())
