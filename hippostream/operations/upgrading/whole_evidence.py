"""Gives the runs of an earlier format the evidence that a replay of their events would.

Those formats kept only a part of each result. An upgrade keeps their steps as they are, because
verdicts name them, and takes only the evidence from what the log still has.
"""

import dbm.dumb
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from hippostream.kafka.log import Log
from hippostream.memory import Memory
from hippostream.memory.model.changes import Arrival, Change
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.runtime.replay import changes_since
from hippostream.schemas.fields import digest


@asynccontextmanager
async def evidence_from(
    log: Log, memory: Memory, folder: Path
) -> AsyncIterator[Callable[[Change], Change]]:
    """Yields a function that adds the log's evidence to a change. The folder holds it till then."""

    def amended(change: Change) -> Change:
        if not isinstance(change, Arrival) or not isinstance(
            run := change.source, StoredTrajectory
        ):
            return change
        if run.evidence or not (evidence := logged.get(_version(change))):
            return change
        return change.model_copy(update={"source": run.with_evidence(evidence.decode())})

    with dbm.dumb.open(str(folder / "evidence"), "n") as logged:
        async for changes in changes_since(log, memory, 0):
            for each in changes:
                if isinstance(each, Arrival) and (text := getattr(each.source, "evidence", None)):
                    logged[_version(each)] = text
        yield amended


def _version(arrival: Arrival) -> bytes:
    return digest(arrival.tenant, arrival.source_id, arrival.content_hash).encode()
