"""Turns a record into the change that it asks for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import ValidationError

from hippostream.actions.compaction import decode_and_cut
from hippostream.kafka.records import Outgoing, Record
from hippostream.kafka.remarks import Remarks
from hippostream.kafka.results import identity_key, receipt, rejection
from hippostream.memory import Memory
from hippostream.memory.model.changes import (
    Change,
    arrival_of,
    change_of,
    dump_change,
    parse_change,
    piece_of,
)
from hippostream.memory.model.remasking import remasked
from hippostream.memory.model.revisions import revision_of, rule_named
from hippostream.privacy.events import masked as masked_event
from hippostream.privacy.events import masked_piece
from hippostream.schemas import (
    Document,
    ReceiptStatus,
    Refusal,
    Retraction,
    RunPiece,
    Topics,
    Trajectory,
    WrittenLesson,
)
from hippostream.schemas.wire import describe, misspelt_tenant, parse_object

JOURNAL_KIND = "journal"


@dataclass(frozen=True)
class AcceptedRecord:
    record: Record
    kind: str
    event_id: str | None
    change: Change
    warnings: list[str] = field(default_factory=list)
    masked: Mapping[str, int] | None = None

    def receipt(self, topics: Topics, status: ReceiptStatus) -> Outgoing:
        identity = self.kind, self.change.tenant, self.event_id
        return receipt(topics, self.record, *identity, status, None, self.warnings, self.masked)


@dataclass(frozen=True)
class RefusedRecord:
    record: Record
    kind: str
    refusal: Refusal
    would_replay: bool = False
    """Whether a replay would take the record, unless it is excluded."""

    def results(self, topics: Topics, memory: Memory) -> list[Outgoing]:
        return rejection(topics, self.record, self.kind, self.refusal.error, memory.redactor)


def parse_all(
    topics: Topics, memory: Memory, records: Sequence[Record], *, are_new: bool = False
) -> tuple[list[AcceptedRecord], list[RefusedRecord]]:
    """Only new records are refused for a misspelt tenant: a replay keeps what was once taken."""
    results = [_parse(topics, memory, record, are_new) for record in records]
    accepted = [each for each in results if isinstance(each, AcceptedRecord)]
    return accepted, [each for each in results if isinstance(each, RefusedRecord)]


def kind_of(topics: Topics, record: Record) -> str:
    return JOURNAL_KIND if record.topic == topics.journal else _model(topics, record).kind


def journal_entry(topics: Topics, change: Change, subject: str | None = None) -> Outgoing:
    return Outgoing(topics.journal, dump_change(change), identity_key(change.tenant, subject))


def _parse(
    topics: Topics, memory: Memory, record: Record, is_new: bool
) -> AcceptedRecord | RefusedRecord:
    if record.topic == topics.journal:
        try:
            entry = remasked(parse_change(record.value or b""), memory.redactor)
            return AcceptedRecord(record, JOURNAL_KIND, None, entry)
        except ValidationError as error:
            return RefusedRecord(record, JOURNAL_KIND, Refusal("invalid_event", describe(error)))
    model = _model(topics, record)
    try:
        model = RunPiece if model is Trajectory and _is_a_piece(record.value) else model
        event = decode_and_cut(model, record.value)
        if is_new and event.misspelt_tenant:
            return RefusedRecord(record, model.kind, misspelt_tenant(event), would_replay=True)
        warnings = Remarks.warnings_of(event, record)
        if not isinstance(event, WrittenLesson) and rule_named(event.source_id or ""):
            raise Refusal("invalid_event", "this id has the form that is kept for rules")
        if isinstance(event, Retraction):
            change = change_of(event, record.logged_at)
            return AcceptedRecord(record, model.kind, event.id or event.source_id, change, warnings)
        if isinstance(event, WrittenLesson):
            lesson, counts = masked_event(event, memory.redactor)
            counts.update(Remarks.on(record).masked)
            revision = revision_of(lesson, record.logged_at)
            return AcceptedRecord(
                record, model.kind, revision.lesson_id, revision, warnings, counts
            )
        if isinstance(event, RunPiece):
            counts = Counter(Remarks.on(record).masked)
            piece = piece_of(masked_piece(event, memory.redactor, counts), record.logged_at)
            return AcceptedRecord(record, model.kind, event.id, piece, warnings, counts)
        masked, counts = memory.redactor.source(event)
        offset_counts = memory.format_1_offsets.is_beyond(
            (record.topic, record.partition), record.offset
        )
        offset = record.offset if offset_counts else None
        arrival = arrival_of(event, record.logged_at, masked, memory.failure_pattern, offset)
    except Refusal as refusal:
        return RefusedRecord(record, model.kind, refusal)
    if current := memory.generations.last:
        warnings += filter(None, [current.live.warning_about(arrival.source.language)])
    counts.update(Remarks.on(record).masked)
    return AcceptedRecord(record, model.kind, arrival.source_id, arrival, warnings, counts)


def _is_a_piece(value: bytes | None) -> bool:
    return b'"run_piece"' in (value or b"") and "run_piece" in parse_object(value)


def _model(
    topics: Topics, record: Record
) -> type[Trajectory | RunPiece | Document | Retraction | WrittenLesson]:
    if record.topic == topics.retractions:
        return Retraction
    if record.topic == topics.lessons:
        return WrittenLesson
    return Document if record.topic == topics.documents else Trajectory
