"""Takes spans in, and publishes each trace's run as far as it is known.

1. The spans are masked, and join their trace's buffer in Redis.
2. The run is made from the whole buffer, and what is new in it is published.
3. Only then is the sender answered. If it is not, it sends the spans again, which does no harm.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import orjson

from hippostream.actions.reading import read_run
from hippostream.client import Client
from hippostream.errors import Refusal
from hippostream.gateway.errors import HttpError
from hippostream.gateway.trace_pieces import TracedRun, pieces_of, publish
from hippostream.memory import Memory
from hippostream.memory.model.changes import Descent
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.store.side.spans import MAX_TRACE_BYTES, Buffer, Entries, entries_of
from hippostream.memory.store.store import Store
from hippostream.outages import answering_within
from hippostream.privacy.redaction import KnownSecrets, Redactor
from hippostream.runs.formats.tracing.conventions import read_span
from hippostream.runs.formats.tracing.otlp import Span, is_trace_id
from hippostream.runs.rendering import RenderedRun
from hippostream.runs.traces import trajectory_of
from hippostream.runs.values import Fields
from hippostream.schemas.fields import now_ms
from hippostream.schemas.inputs import pseudonym_of
from hippostream.schemas.wire import too_deep
from hippostream.telemetry.metrics import SPANS

_MOST_CAUSES = 5
_CONTENT = ("metadata", "request", "tool", "arguments", "result")
_NO_CONTENT = "an LLM's span has no messages: have the instrumentation record their content"
_CLOSED = "a trace's earlier spans have expired, and its stored run is fuller than these"


@dataclass
class SpanTally:
    """What became of a request's spans."""

    taken: Counter[str] = field(default_factory=Counter)
    """It counts the spans that were taken of each trace."""
    skipped: int = 0
    rejected: int = 0
    causes: set[str] = field(default_factory=set)
    """They say why spans were rejected, or warn of something."""

    @property
    def message(self) -> str:
        return "; ".join(sorted(self.causes)[:_MOST_CAUSES])

    def reject(self, count: int, cause: str) -> None:
        self.rejected += count
        self.causes.add(cause)

    def reject_trace(self, trace: str, cause: str) -> None:
        self.reject(self.taken.pop(trace, 0), cause)


async def take_spans(client: Client, tenant: str, spans: Sequence[Span]) -> SpanTally:
    memory, settings, tally = await client.memory(), client.settings, SpanTally()
    traces = await asyncio.to_thread(_by_trace, spans, memory.redactor, tally)
    if traces:
        async with answering_within(settings.timings.trace_patience, "Redis"):
            await memory.require_whole()
            limits = settings.span_ttl_s, settings.span_buffer_bytes
            added = await memory.spans.add(tenant, traces, *limits)
            buffers = {trace: each for trace, each in added.items() if isinstance(each, Buffer)}
            former = await _former_runs(memory, tenant, buffers)
            links = await asyncio.to_thread(_owner_links, tenant, buffers)
            forgotten = await _forgotten(memory, tenant, links)
        for trace in (trace for trace, each in added.items() if each == "trace"):
            tally.reject_trace(trace, f"a trace may hold up to {MAX_TRACE_BYTES:,} bytes")
        for link in forgotten:
            former.pop(link.child, None)
        late = [link for link in links if (run := former.get(link.child)) and not run.data_subject]
        for trace in buffers.keys() - former.keys():
            tally.reject_trace(trace, "a trace's run has been retracted")
        runs = await asyncio.to_thread(_runs, tenant, buffers, former, tally)
        grown = []
        async with answering_within(settings.timings.trace_patience, "Redis"):
            for traced in runs:
                try:
                    grown.append(await pieces_of(client, traced))
                except Refusal as refusal:
                    tally.reject_trace(traced.trace, str(refusal))
        async with answering_within(settings.timings.trace_patience, "Kafka"):
            await publish(client, tenant, grown)
            await client.publish_changes(forgotten + late)
            for link in forgotten:
                await memory.spans.forget(tenant, link.child, link.parent)
        if "tenant" in added.values():
            raise HttpError(429, "busy", "the tenant's recent spans fill its buffer")
    SPANS.labels("taken").inc(tally.taken.total())
    SPANS.labels("skipped").inc(tally.skipped)
    SPANS.labels("rejected").inc(tally.rejected)
    return tally


def _by_trace(spans: Sequence[Span], redactor: Redactor, tally: SpanTally) -> dict[str, Entries]:
    traces: defaultdict[str, list[Fields]] = defaultdict(list)
    masked: dict[tuple[str, bytes], object] = {}
    secrets: defaultdict[str, KnownSecrets] = defaultdict(dict)

    def mask(trace: str, value: object) -> object:
        """Masks a message once, though it is in many spans. A later span may echo its secrets."""
        if (key := (trace, orjson.dumps(value))) not in masked:
            masked[key] = redactor.value(value, Counter(), secrets[trace])
        return masked[key]

    for span in spans:
        try:
            if not is_trace_id(span.trace) or len(span.id) != 16:
                raise Refusal("invalid_event", "a span needs a valid trace id and span id")
            reading = read_span(span)
            fields = reading.as_json()
            fields |= {name: mask(span.trace, fields[name]) for name in _CONTENT}
            for name in ("given", "replies"):
                fields[name] = [mask(span.trace, message) for message in fields[name]]
        except (Refusal, orjson.JSONEncodeError) as fault:
            tally.reject(1, str(fault if isinstance(fault, Refusal) else too_deep()))
            continue
        if reading.kind == "llm" and not reading.has_messages:
            tally.causes.add(_NO_CONTENT)
        if reading.kind == "foreign":
            tally.skipped += 1
        else:
            tally.taken[span.trace] += 1
        if reading.kind != "foreign" or reading.is_named:
            traces[span.trace].append(fields)
    return {trace: entries_of(readings) for trace, readings in traces.items()}


async def _former_runs(
    memory: Memory, tenant: str, buffers: dict[str, Buffer]
) -> dict[str, StoredTrajectory | None]:
    """For each trace that is not retracted, the run that was stored before its buffer began.

    A buffer is written before its head is read, and a worker writes a retraction before it drops
    the buffer. So whichever comes second sees the other.
    """
    heads = await memory.read(lambda store: store.heads.get(tenant, buffers)) or {}
    forgotten = await memory.spans.forgotten_among(tenant, buffers)
    former: dict[str, StoredTrajectory | None] = {}
    for trace, buffer in buffers.items():
        head = heads.get(trace)
        if trace in forgotten or (head and (head.retracted or buffer.begun_at < head.floor)):
            await memory.spans.drop(tenant, trace, buffer.begun_at + 1)
            continue
        is_older = head and head.live and head.live.time < buffer.begun_at
        source = await memory.read(Store.source, tenant, trace) if is_older else None
        former[trace] = source if isinstance(source, StoredTrajectory) else None
    return former


def _owner_links(tenant: str, buffers: dict[str, Buffer]) -> list[Descent]:
    """Each says whose a trace is, for a run that was made of it before a span named its user."""
    link = partial(Descent, tenant=tenant, logged_at=now_ms())
    return [
        link(parent=pseudonym_of(tenant, user), child=trace, dated_at=buffer.run_begun_at)
        for trace, buffer in buffers.items()
        for user in buffer.users
    ]


async def _forgotten(memory: Memory, tenant: str, links: list[Descent]) -> list[Descent]:
    """Gives the links of the traces that began before their user was forgotten."""
    owners = {link.parent for link in links}
    heads = await memory.read(lambda store: store.heads.get(tenant, owners))
    return [link for link in links if heads and heads[link.parent].ends(link.dated_at)]


def _runs(
    tenant: str,
    buffers: dict[str, Buffer],
    former: dict[str, StoredTrajectory | None],
    tally: SpanTally,
) -> list[TracedRun]:
    runs = []
    for trace, stored in former.items():
        try:
            fields = trajectory_of(trace, buffers[trace].spans)
            run = read_run(fields["messages"])
            has_steps = bool(run.request and run.steps)
            if stored and not (has_steps and len(RenderedRun.of(run).steps) > len(stored.steps)):
                tally.causes.add(_CLOSED)
            elif has_steps:
                person = fields["data_subject"] or (stored.data_subject if stored else None)
                runs.append(
                    TracedRun(tenant, trace, buffers[trace], run, person, fields["metadata"])
                )
        except Refusal as refusal:
            tally.reject_trace(trace, str(refusal))
    return runs
