"""Writes the memory to a file, and takes such a file back in."""

import gzip
import os
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from hippostream.errors import HippostreamError
from hippostream.kafka.log import Log
from hippostream.memory import Memory
from hippostream.memory.model.changes import Change, Exclusion, Format1Offsets, Removal
from hippostream.memory.store.snapshot import snapshot
from hippostream.memory.store.store import Store
from hippostream.operations.export_file import ExportFile, ExportHeader, write_export
from hippostream.operations.rebuild import Progress
from hippostream.operations.upgrading.old_mutes import mutings_for_memory
from hippostream.outages import together
from hippostream.schemas import Receipt
from hippostream.schemas.fields import now_ms
from hippostream.schemas.offsets import partition_name, shortfall

_IN_FLIGHT = 512


async def export(
    memory: Memory,
    log: Log,
    path: Path,
    tenant: str | None,
    amend: Callable[[Change], Change] = lambda change: change,
) -> dict[str, int]:
    """Returns how many entries of each type it has. The file appears whole, or not at all."""
    if path.is_dir():
        raise HippostreamError(f"{path} is a folder. Name a file.")
    unfinished = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        packed = path.suffix == ".gz"
        counts = await memory.read(_write, memory, log, unfinished, packed, tenant, amend)
        if counts is None:
            raise HippostreamError(f"The namespace {memory.namespace!r} has no memory to export.")
        unfinished.replace(path)
    except OSError as error:
        raise HippostreamError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            unfinished.unlink()
    return counts


async def restore(
    file: ExportFile,
    tenant: str | None,
    submit: Callable[[Change], Awaitable[Receipt]],
    progress: Progress,
) -> dict[str, int]:
    """Returns how many entries ended in each status. It adds to what the memory holds."""
    statuses: Counter[str] = Counter()
    changes = (
        # As of now, so that it can bring back a tenant that was removed.
        change.model_copy(update={"logged_at": now_ms()})
        for change in file.changes()
        # These are about the log that the export came from.
        if not isinstance(change, Removal | Exclusion | Format1Offsets)
        and tenant in (None, change.tenant)
    )

    async def submit_in_turn() -> None:
        for change in changes:
            receipt = await submit(change)
            statuses[receipt.status] += 1
            progress(statuses.total(), file.size)

    async with together() as tasks:
        for _ in range(_IN_FLIGHT):
            tasks.create_task(submit_in_turn())
    if tenant and not statuses:
        raise HippostreamError(f"{file.path} holds nothing of the tenant {tenant!r}.")
    return dict(sorted(statuses.items()))


async def _write(
    store: Store,
    memory: Memory,
    log: Log,
    path: Path,
    packed: bool,
    tenant: str | None,
    amend: Callable[[Change], Change],
) -> dict[str, int]:
    committed, applied = await log.committed(), await memory.generations.applied()
    if shortfall(applied, committed):
        raise HippostreamError(
            "Redis is behind the log, so an export would not be whole. "
            "Let a stream worker catch up, or run `hippostream rebuild`."
        )
    header = ExportHeader(
        created_at=now_ms(),
        tenant=tenant,
        generation=store.generation,
        log=await log.identity(),
        offsets={partition_name(partition): end for partition, end in sorted(applied.items())},
    )
    counts: Counter[str] = Counter()

    async def counted() -> AsyncIterator[Change]:
        async for change in snapshot(store, tenant):
            counts[change.type] += 1
            yield amend(change)
        for muting in await mutings_for_memory(store, tenant):
            counts[muting.type] += 1
            yield muting

    with _durable_file(path, packed) as file:
        await write_export(file, header, counted())
    return dict(sorted(counts.items()))


@contextmanager
def _durable_file(path: Path, packed: bool) -> Iterator[IO[bytes]]:
    with path.open("wb") as file:
        if packed:
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file) as packer:
                yield cast(IO[bytes], packer)
        else:
            yield file
        file.flush()
        os.fsync(file.fileno())
