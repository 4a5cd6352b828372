"""Publishes the proxy's runs in the background, so that no request waits for Kafka."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress
from typing import NamedTuple, NoReturn

from pydantic import ValidationError

from hippostream.actions.compaction import within_limit
from hippostream.client import Client
from hippostream.errors import HippostreamError, Refusal
from hippostream.memory.store.store import Store
from hippostream.privacy.redaction import Redactor
from hippostream.proxy.history import Message
from hippostream.schemas import Group, Trajectory
from hippostream.schemas.fields import now_ms
from hippostream.schemas.wire import describe
from hippostream.telemetry.metrics import PROXY_RUNS

log = logging.getLogger(__name__)

_RETRY_AFTER = 2
_MOST_BYTES = 128 * 2**20
_MOST_AT_ONCE = 256


class Recording(NamedTuple):
    """A version of a run. Most are replaced before they are due, and never become a trajectory."""

    tenant: str
    run_id: str
    messages: list[Message]
    data_subject: str | None
    group: Group | None
    model: str | None
    begun_at: int


class _Waiting(NamedTuple):
    run: Recording
    size: int
    seen_at: int
    """Its record's time, so that a later version wins whichever gateway publishes first."""
    due: float
    was_delayed: bool = False


class Recorder:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._timings = client.settings.timings
        self._redactor = Redactor(client.settings)
        self._waiting: dict[tuple[str, str], _Waiting] = {}
        self._bytes = 0
        self._is_due = asyncio.Event()

    def record(self, run: Recording, *, goes_on: bool) -> None:
        """One that goes on is held back, as its next request will replace it."""
        size, identity = sum(each.size for each in run.messages), (run.tenant, run.run_id)
        earlier = self._take(identity)
        seen_at = max(now_ms(), earlier.seen_at + 1 if earlier else 0)
        is_held = goes_on and self._bytes < _MOST_BYTES // 2
        self._waiting[identity] = _Waiting(
            run, size, seen_at, time.monotonic() + self._timings.run_silence * is_held
        )
        self._bytes += size
        while self._bytes > _MOST_BYTES:
            self._take(next(iter(self._waiting)))
            PROXY_RUNS.labels("lost").inc()
        if not is_held:
            self._is_due.set()

    async def run(self) -> NoReturn:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_due.wait(), 1)
            self._is_due.clear()
            while due := [each for each in self._waiting.values() if each.due <= time.monotonic()]:
                await asyncio.gather(*map(self._publish, due[:_MOST_AT_ONCE]))

    async def aclose(self) -> None:
        await asyncio.gather(*map(self._publish, list(self._waiting.values())))
        if self._waiting:
            log.warning(
                "%d runs were not recorded, as Kafka did not take them.", len(self._waiting)
            )

    async def _publish(self, waiting: _Waiting) -> None:
        identity = waiting.run.tenant, waiting.run.run_id
        try:
            if await self._is_forgotten(waiting.run):
                self._take(identity)
                return
            event = await asyncio.to_thread(self._prepared, waiting.run)
            await asyncio.wait_for(
                self._client.publish_at([(event, waiting.seen_at)], are_masked=True),
                self._timings.kafka_patience,
            )
        except Refusal as refusal:
            PROXY_RUNS.labels("lost").inc()
            log.warning("The run %r was not recorded: %s.", waiting.run.run_id, refusal)
        except (HippostreamError, TimeoutError):
            PROXY_RUNS.labels("delayed").inc(not waiting.was_delayed)
            if self._waiting.get(identity) is waiting:
                self._waiting[identity] = waiting._replace(
                    due=time.monotonic() + _RETRY_AFTER, was_delayed=True
                )
            return
        else:
            PROXY_RUNS.labels("published").inc()
        if self._waiting.get(identity) is waiting:
            self._take(identity)

    async def _is_forgotten(self, run: Recording) -> bool:
        """A stream worker would keep such a run out, but Kafka would hold it."""
        if run.data_subject:
            with suppress(HippostreamError, TimeoutError):
                async with asyncio.timeout(self._client.settings.proxy_deadline_s):
                    asked = Store.has_forgotten, run.tenant, run.data_subject, run.begun_at
                    return bool(await (await self._client.memory()).read(*asked))
        return False

    def _prepared(self, run: Recording) -> Trajectory:
        redactor = self._redactor
        try:
            trajectory = Trajectory(
                id=run.run_id,
                tenant=run.tenant,
                messages=[each.masked(redactor) for each in run.messages],
                data_subject=run.data_subject,
                begun_at=run.begun_at if run.data_subject else None,
                group=run.group,
                metadata=redactor.value({"model": run.model}, Counter()) if run.model else None,
            )
        except ValidationError as error:
            raise Refusal("invalid_event", describe(error)) from None
        return within_limit(trajectory)

    def _take(self, identity: tuple[str, str]) -> _Waiting | None:
        if taken := self._waiting.pop(identity, None):
            self._bytes -= taken.size
        return taken
