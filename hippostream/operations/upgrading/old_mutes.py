"""Keeps out of advice what was muted or retired in format 2, where an item was one masked call.

Such an item's id was a hash of the call. It is traced to the steps that made the call, and the
lessons that would cite those steps are muted.
"""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any

import orjson
from pydantic import BaseModel

from hippostream.memory.model.changes import Arrival, Muting, parse_change
from hippostream.memory.model.cited_steps import lessons_by_step
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.store.store import Store
from hippostream.operations.export_file import ExportFile
from hippostream.schemas.fields import digest, now_ms

_ID_LENGTH = 16


class _MaskedCall(BaseModel):
    text: str
    error: str | None = None

    @property
    def item_id(self) -> str:
        return digest("worked" if self.error is None else "failed", self.text)[:_ID_LENGTH]


async def mutings_for_memory(store: Store, tenant: str | None = None) -> list[Muting]:
    """Returns none unless the store is of format 2. It reads one tenant, or all."""
    if store.generation.format != 2:
        return []
    targets: set[tuple[str, str]] = set()
    for name in [tenant] if tenant else await store.tenants():
        if kept_out := await _kept_out(store, name):
            async for run, calls in _runs_that_made(store, name, kept_out):
                lessons = await asyncio.to_thread(_lessons_on, run, calls, kept_out)
                targets.update((name, each) for each in lessons)
    return _mutings(targets)


async def mutings_for_export(
    store: Store, file: ExportFile, tenant: str | None = None
) -> list[Muting]:
    """The store has taken in the export, and so knows which items its verdicts have retired."""
    if file.header.version != 2:
        return []
    tenants = [tenant] if tenant else await store.tenants()
    kept_out = {name: await _kept_out(store, name) for name in tenants}

    def read() -> set[tuple[str, str]]:
        targets: set[tuple[str, str]] = set()
        for line in file.entries():
            entry = orjson.loads(line)
            calls, ids = _calls_in(entry.get("source")), kept_out.get(entry["tenant"], set())
            if any(call.item_id in ids for call in calls):
                change = parse_change(line)
                assert isinstance(change, Arrival)
                assert isinstance(change.source, StoredTrajectory)
                targets.update((change.tenant, e) for e in _lessons_on(change.source, calls, ids))
        return targets

    return _mutings(await asyncio.to_thread(read)) if any(kept_out.values()) else []


async def _kept_out(store: Store, tenant: str) -> set[str]:
    named = {*await store.muted(tenant), *await store.verdicts.retired(tenant)}
    return {each for each in named if len(each) == _ID_LENGTH}


async def _runs_that_made(
    store: Store, tenant: str, item_ids: Collection[str]
) -> AsyncIterator[tuple[StoredTrajectory, list[_MaskedCall]]]:
    async for page in store.database.scan("hscan", store.keys.evidence(tenant).precedents):
        made = {id_: _calls_in(orjson.loads(record)) for id_, record in page.items()}
        wanted = [id_ for id_, calls in made.items() if any(c.item_id in item_ids for c in calls)]
        for id_, run in (await store.heads.sources(tenant, wanted)).items():
            if isinstance(run, StoredTrajectory):
                yield run, made[id_]


def _calls_in(record: Any) -> list[_MaskedCall]:
    """What this release has written among them has none."""
    calls = record.get("calls", ()) if isinstance(record, dict) else ()
    return list(map(_MaskedCall.model_validate, calls))


def _lessons_on(
    run: StoredTrajectory, calls: Sequence[_MaskedCall], item_ids: Collection[str]
) -> set[str]:
    answered = [n for n, turn in enumerate(run.turns) if turn.tool and turn.result is not None]
    made = dict(zip(answered, calls, strict=False))
    # A long result was cut, perhaps where its error stood. The masked call has kept that line.
    turns = [
        turn.model_copy(update={"result": made[n].error}) if n in made and made[n].error else turn
        for n, turn in enumerate(run.turns)
    ]
    with_errors = StoredTrajectory(**dict(run) | {"turns": turns})
    steps = [n for n, call in made.items() if call.item_id in item_ids]
    found = map(lessons_by_step, (run, with_errors))
    return {lesson for by_step in found for n in steps for lesson in by_step[n]}


def _mutings(targets: Collection[tuple[str, str]]) -> list[Muting]:
    """Their time is the earliest, so that doing this again never undoes an `unmute`."""
    return [
        Muting(tenant=tenant, target=target, muted=True, time=0, logged_at=now_ms())
        for tenant, target in sorted(targets)
    ]
