"""The records that say what became of an event."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import orjson

from hippostream.kafka.records import Ending, Outgoing, Record
from hippostream.privacy.events import masked_value
from hippostream.privacy.redaction import Redactor
from hippostream.schemas import Error, Receipt, ReceiptStatus, Topics, encode
from hippostream.schemas.limits import MAX_OUTPUT_RECORD_BYTES
from hippostream.schemas.wire import read_envelope

_LARGEST_DEAD_LETTER = MAX_OUTPUT_RECORD_BYTES - 2**16  # room for the reason


def identity_key(tenant: str | None, event_id: str | None) -> bytes | None:
    """A record key that keeps everything about one id in one partition, and so in order."""
    return orjson.dumps([tenant, event_id]) if event_id else None


def tenant_prefix(tenant: str) -> bytes:
    """What all of a tenant's identity keys begin with, and no other's."""
    return orjson.dumps([tenant])[:-1] + b","


def receipt(
    topics: Topics,
    record: Record,
    kind: str,
    tenant: str | None,
    event_id: str | None,
    status: ReceiptStatus,
    error: Error | None = None,
    warnings: Sequence[str] = (),
    masked: Mapping[str, int] | None = None,
) -> Outgoing:
    event = Receipt(
        event_id=event_id,
        tenant=tenant,
        kind=kind,
        status=status,
        error=error,
        warnings=list(warnings),
        masked=dict(masked or {}),
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
    )
    key = identity_key(tenant, event_id)
    ending = Ending(record, kind, tenant, event_id, status, error)
    return Outgoing(topics.receipts, encode(event), key, record.carried_headers, ending=ending)


def rejection(
    topics: Topics, record: Record, kind: str, error: Error, redactor: Redactor
) -> list[Outgoing]:
    """The dead letter and the receipt of a refused record."""
    reason = {
        "hippostream.code": error.code,
        "hippostream.message": error.message,
        "hippostream.topic": record.topic,
        "hippostream.partition": record.partition,
        "hippostream.offset": record.offset,
        "hippostream.timestamp": record.timestamp_ms,
    }
    letter = record
    # Masking may be the very work that the workers died of.
    if record.value and record.size <= _LARGEST_DEAD_LETTER and error.code != "kills_worker":
        letter = replace(record, value=masked_value(record.value, kind, redactor))
    if letter.size > _LARGEST_DEAD_LETTER:  # compressed, it fitted its topic; the log still has it
        reason["hippostream.omitted_bytes"] = record.size
        letter = replace(record, key=None, value=None, headers=())
    headers = [(name, value) for name, value in letter.headers if name not in reason]
    headers += [(name, str(value).encode()) for name, value in reason.items()]
    envelope = read_envelope(record.value)
    return [
        Outgoing(topics.dead_letters, letter.value, letter.key, headers),
        receipt(topics, record, kind, envelope.tenant, envelope.id, "rejected", error),
    ]
