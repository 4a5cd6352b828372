"""The spans of recent traces, which wait here for the rest of their trace."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import compress
from typing import Literal

import orjson

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import SideKeys
from hippostream.memory.model.changes import END_OF_TIME
from hippostream.runs.formats import read_parts
from hippostream.runs.formats.tracing.conventions import SpanReading
from hippostream.runs.parts import Part
from hippostream.runs.values import Fields
from hippostream.schemas.fields import digest, now_ms
from hippostream.schemas.inputs import pseudonym_of

MAX_TRACE_BYTES = 32 * 2**20

_SPAN = "span:"
_FORGOTTEN_FOR_S = 24 * 3600  # longer than any exporter holds a span back

Entries = dict[str, str]
Overflow = Literal["trace", "tenant"]
"""Whose limit the spans would have passed."""


@dataclass(frozen=True)
class Buffer:
    """A trace's spans at one moment."""

    entries: Entries

    @property
    def begun_at(self) -> int:
        return int(self.entries["begun"])

    @property
    def time(self) -> int:
        """A millisecond later for each time that it grew.

        So of two runs that gateways make of it the fuller wins, whichever reaches the log first.
        And a removal since its beginning ends every one of them.
        """
        return int(self.entries["time"])

    @property
    def run_begun_at(self) -> int:
        """When the earliest span started, which may be long before it was sent."""
        starts = (span.start // 10**6 for span in self.spans)
        return min([self.begun_at, *filter(None, starts)])

    @property
    def users(self) -> set[str]:
        return {span.user for span in self.spans if span.user}

    @cached_property
    def spans(self) -> list[SpanReading]:
        @cache
        def parts(name: str) -> list[Part]:
            return read_parts([orjson.loads(self.entries[name])])

        def all_parts(names: list[str]) -> list[Part]:
            return [part for name in names for part in parts(name)]

        held = (orjson.loads(text) for name, text in self.entries.items() if name.startswith(_SPAN))
        return [
            SpanReading(**fields | {n: all_parts(fields[n]) for n in ("given", "replies")})
            for fields in held
        ]


def entries_of(spans: Sequence[Fields]) -> Entries:
    """Each call of an LLM repeats the conversation, so a message is kept once, under its hash."""
    entries: Entries = {}

    def kept(value: object, prefix: str = "") -> str:
        text = orjson.dumps(value).decode()
        entries[name := prefix + digest(text)[:16]] = text
        return name

    for span in spans:
        names = {name: list(map(kept, span[name])) for name in ("given", "replies")}
        kept(span | names, _SPAN)
    return entries


def _users_in(entries: Entries) -> set[str]:
    """Their buffers go when they are forgotten, even before a run is made of them."""
    spans = (orjson.loads(text) for name, text in entries.items() if name.startswith(_SPAN))
    return {span["user"] for span in spans if span["user"]}


@dataclass(frozen=True)
class SpanStore:
    database: Database
    namespace: str

    async def add(
        self, tenant: str, traces: Mapping[str, Entries], ttl_s: int, max_tenant_bytes: int
    ) -> dict[str, Buffer | Overflow]:
        """Each trace's buffer with these entries in it, once they are on disk."""
        keys = SideKeys(self.namespace, tenant)
        options = now_ms(), ttl_s, MAX_TRACE_BYTES, max_tenant_bytes
        calls = [
            RedisCall(
                "spans/add", keys.spans(trace), [*options, *(x for e in new.items() for x in e)]
            )
            for trace, new in traces.items()
        ]
        owners = [
            RedisCall(
                "answers/cite", [keys.citing(pseudonym_of(tenant, user))], [trace, now_ms(), ttl_s]
            )
            for trace, new in traces.items()
            for user in _users_in(new)
        ]
        replies = (await self.database.run([*owners, *calls], durably=True))[len(owners) :]
        return {
            trace: Buffer(dict(zip(held[0][::2], held[0][1::2], strict=True))) if held else status
            for trace, (status, *held) in zip(traces, replies, strict=True)
        }

    async def began_by(self, tenant: str, trace: str, time: int) -> bool:
        """Whether the trace has a buffer, and its run had begun by then."""
        key, _, _ = SideKeys(self.namespace, tenant).spans(trace)
        entries = await self.database.read("HGETALL", key)
        return bool(entries) and Buffer(entries).run_begun_at <= time

    async def forget(self, tenant: str, trace: str, owner: str) -> None:
        """Drops its buffer, and notes a hash of its id, as its later spans need not name a user."""
        keys = SideKeys(self.namespace, tenant)
        note = keys.forgotten_trace(digest(trace))
        noting = command(note, "SET", 1, "EX", _FORGOTTEN_FOR_S, when_full=True)
        await self.database.run([noting], durably=True)
        await self.drop(tenant, trace)
        await self.database.run([command(keys.citing(owner), "ZREM", trace, when_full=True)])

    async def forgotten_among(self, tenant: str, traces: Collection[str]) -> set[str]:
        key_of = SideKeys(self.namespace, tenant).forgotten_trace
        reads = [command(key_of(digest(trace)), "EXISTS", when_full=True) for trace in traces]
        return set(compress(traces, await self.database.run(reads)))

    async def drop(self, tenant: str, run_id: str, begun_before: int = END_OF_TIME) -> None:
        keys = SideKeys(self.namespace, tenant).spans(run_id)
        await self.database.run([RedisCall("spans/drop", keys, [begun_before], True)], durably=True)

    async def drop_below(self, tenant: str, floor: int) -> None:
        """All that were begun before the tenant's removal."""
        _, expiries, sizes = SideKeys(self.namespace, tenant).spans("")
        async for page in self.database.scan("zscan", expiries):
            calls = [
                RedisCall("spans/drop", [key, expiries, sizes], [floor], True) for key, _ in page
            ]
            await self.database.run(calls, durably=True)
