"""Publishes the proxy's runs in the background, so that no request waits for Kafka."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from hippostream.actions.compaction import within_limit
from hippostream.client import Client
from hippostream.errors import HippostreamError, Refusal
from hippostream.privacy.redaction import Redactor
from hippostream.privacy.vocabulary import PLAIN_WORDS, words_in
from hippostream.proxy.apis.api import Json
from hippostream.proxy.session import Session, id_of_part
from hippostream.proxy.transcript import in_parts, masked
from hippostream.runs.tools import tools_in
from hippostream.runs.values import as_text
from hippostream.schemas import Trajectory
from hippostream.schemas.fields import now_ms
from hippostream.schemas.limits import MAX_EVENT_BYTES
from hippostream.schemas.wire import check_depth, validate
from hippostream.telemetry.metrics import PROXY_RUNS

log = logging.getLogger(__name__)

_RETRY_AFTER = 2
_MOST_BYTES = 128 * 2**20
_MOST_AT_ONCE = 256

_Identity = tuple[str, str, str]


class _Version(NamedTuple):
    """Most versions of a run are replaced before they are due, and never become a trajectory."""

    session: Session
    seen_at: int
    """Its record's time, so that a later version wins whichever gateway publishes first."""
    due: float
    was_delayed: bool = False


class Recorder:
    def __init__(self, client: Client) -> None:
        self._client, self._settings = client, client.settings
        self._redactor = Redactor(client.settings)
        self._waiting: dict[_Identity, _Version] = {}
        self._bytes, self._is_closing = 0, False
        self._is_due = asyncio.Event()

    def record(self, session: Session, *, goes_on: bool) -> None:
        """A run that goes on is held back, as its next request will replace it."""
        earlier = self._take(identity := (session.tenant, session.run_id, session.part))
        seen_at = max(now_ms(), earlier.seen_at + 1 if earlier else 0)
        is_held = goes_on and self._bytes < _MOST_BYTES // 2
        due = time.monotonic() + self._settings.timings.run_silence * is_held
        self._waiting[identity] = _Version(session, seen_at, due)
        self._bytes += session.size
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
        self._is_closing = True
        await asyncio.gather(*map(self._publish, list(self._waiting.values())))
        if lost := len(self._waiting):
            log.warning("%d runs were not recorded, as Kafka did not take them.", lost)

    async def _publish(self, version: _Version) -> None:
        session = version.session
        identity = session.tenant, session.run_id, session.part
        try:
            if not await self._is_forgotten(session):
                await self._publish_parts(session, version.seen_at)
                PROXY_RUNS.labels("published").inc()
        except Refusal as refusal:
            PROXY_RUNS.labels("lost").inc()
            log.warning("The run %r was not recorded: %s.", session.run_id, refusal)
        except (HippostreamError, TimeoutError):
            PROXY_RUNS.labels("delayed").inc(not version.was_delayed)
            if self._waiting.get(identity) is version:
                due = time.monotonic() + _RETRY_AFTER
                self._waiting[identity] = version._replace(due=due, was_delayed=True)
        if self._waiting.get(identity) is version:
            self._take(identity)

    async def _publish_parts(self, session: Session, seen_at: int) -> None:
        """The earlier parts of a very long run are published once."""
        source_id, parts = await self._source_id(session), in_parts(session.transcript)
        safe = await asyncio.to_thread(masked, session.transcript, session.entries, self._redactor)
        said = dict(zip(session.transcript, safe, strict=True))
        for number, part in enumerate(parts, 1):
            id_ = id_of_part(source_id, number) if number > 1 else source_id
            if part is parts[-1] or part[-1].published_as != id_:
                event = await asyncio.to_thread(
                    self._trajectory, session, id_, [said[e] for e in part]
                )
                async with asyncio.timeout(self._settings.timings.kafka_patience):
                    await self._client.publish_at([(event, seen_at)], are_masked=True)
                part[-1].published_as = None if part is parts[-1] else id_

    async def _source_id(self, session: Session) -> str:
        """While Redis is away a named run waits, as it might take the place of another part."""
        with suppress(*(HippostreamError, TimeoutError) if self._is_closing else ()):
            async with asyncio.timeout(self._settings.timings.run_lookup_patience):
                return await session.find_source_id(await self._client.memory())
        return id_of_part(session.run_id, session.part[:12])

    async def _is_forgotten(self, session: Session) -> bool:
        """A stream worker would keep such a run out, but Kafka would hold it."""
        with suppress(HippostreamError, TimeoutError):
            async with asyncio.timeout(self._settings.timings.run_lookup_patience):
                return await session.is_forgotten(await self._client.memory())
        return False

    def _trajectory(self, session: Session, source_id: str, messages: list[Json]) -> Trajectory:
        metadata = {
            "model": session.model,
            "part_of": source_id != session.run_id and session.run_id,
        }
        metadata = {name: value for name, value in metadata.items() if value}
        about = {"tools": _within_limits(session.tools), "metadata": metadata or None}
        fields = self._redactor.value(about, Counter()) | {
            "id": source_id,
            "tenant": session.tenant,
            "data_subject": session.data_subject,
            "scope": session.scope,
            "begun_at": session.begun_at if session.data_subject else None,
            "group": session.group(self._settings),
            "usage": session.usage if len(messages) == len(session.transcript) else None,
            "messages": [*_reused(session.instructions, messages), *messages],
        }
        return within_limit(validate(Trajectory, fields))

    def _take(self, identity: _Identity) -> _Version | None:
        if taken := self._waiting.pop(identity, None):
            self._bytes -= taken.session.size
        return taken


def _reused(instructions: str, messages: list[Json]) -> list[Json]:
    """A system prompt is not recorded, but lessons must know which words a run has from it."""
    words = set(words_in(instructions)) - PLAIN_WORDS
    reused = sorted(words.intersection(words_in(as_text(messages)))) if words else []
    return [{"role": "system", "content": " ".join(reused)}] if reused else []


def _within_limits(tools: list[Json]) -> Any:
    """Definitions that would cost the run its record give way to their names."""
    with suppress(Refusal):
        check_depth({"tools": tools})
        if len(as_text(tools)) <= MAX_EVENT_BYTES // 4:
            return tools
    return list(tools_in(tools))
