"""OpenTelemetry spans, as OTLP, the SDKs and Phoenix write them, in one form."""

import base64
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from hippostream.runs.values import (
    Fields,
    as_object,
    first_of,
    objects,
    parsed,
    plain_name,
    plainly_named,
)

_CONTAINERS = ("resource_spans", "scope_spans", "instrumentation_library_spans", "spans", "batches")
_IDS = ("span_id", "context")
_TIMES = ("start_time_unix_nano", "start_time")
_KEPT_WHOLE = tuple("arguments result value .input .output _args _request _response".split())
_HEX_ID = re.compile(r"(?:0x)?([0-9a-f]{16}|[0-9a-f]{32})", re.IGNORECASE)
_LONG_INTEGER = re.compile(r"[0-9]{17,20}|[0-9]{33,39}")
_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")


class Span(NamedTuple):
    trace: str
    id: str
    parent: str
    start: int
    end: int
    name: str
    error: str | None
    """The message of a span that failed, which may be empty."""
    attributes: Fields
    """They stand under their dotted names, and include those of the span's events."""
    events: list[Fields]
    """The attributes of each, with its name as `event.name`."""
    resource: Fields
    scope: str
    """The library that made it."""


def holds_spans(names: Collection[str]) -> bool:
    is_span = any(n in names for n in _TIMES) and any(n.endswith(_IDS) for n in names)
    return (
        is_span
        or any(name in names for name in ("resource_spans", "batches"))
        or ("spans" in names and "text" not in names)
    )


def spans_in(value: object, resource: Fields | None = None, scope: str = "") -> Iterator[Span]:
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, dict):
            fields = plainly_named(each)
            source = _attributes(as_object(fields.get("resource")).get("attributes")) or resource
            library = str(as_object(fields.get("scope")).get("name") or scope)
            if any(name in fields for name in (*_TIMES, "span_id")) and "spans" not in fields:
                yield _span(each, fields, source or {}, library)
            else:
                yield from spans_in(first_of(fields, *_CONTAINERS), source, library)


def is_trace_id(text: str) -> bool:
    """Whether it is a valid id, which no other trace has."""
    return re.fullmatch(r"(?!0{32})[0-9a-f]{32}", text) is not None


def span_of(
    ids: tuple[object, object, object],
    times: tuple[object, object],
    name: object,
    error: object,
    attributes: Fields,
    events: Sequence[Fields] = (),
    resource: Fields | None = None,
    scope: object = None,
) -> Span:
    """`ids` are the trace's, the span's and its parent's. `error` is None unless it failed."""
    of_events = {name: value for event in reversed(events) for name, value in event.items()}
    attributes = of_events | _dotted(attributes)
    failed = error is not None or "error.type" in attributes
    return Span(
        trace=_in_hex(ids[0], 32),
        id=_in_hex(ids[1]),
        parent=_in_hex(ids[2]),
        start=_nanoseconds(times[0]),
        end=_nanoseconds(times[1]),
        name=str(name or ""),
        error=str(error or "") if failed else None,
        attributes=attributes,
        events=list(events),
        resource=resource or {},
        scope=str(scope or ""),
    )


def _span(raw: Fields, fields: Fields, resource: Fields, scope: str) -> Span:
    context, parent, status = (as_object(fields.get(n)) for n in ("context", "parent", "status"))
    flat = {n.removeprefix("attributes."): v for n, v in raw.items() if n.startswith("attributes.")}
    attributes = _named(fields.get("attributes")) | flat
    if kind := fields.get("span_kind"):
        attributes.setdefault("openinference.span.kind", kind)
    events = [
        {"event.name": first_of(event, "name", "event_name")} | _attributes(event.get("attributes"))
        for event in objects(fields.get("events")) + objects(fields.get("logs"))
    ]
    ids = (
        first_of(context | fields, "trace_id", "context_trace_id"),
        first_of(context | fields, "span_id", "context_span_id"),
        first_of(fields, "parent_span_id", "parent_id") or parent.get("span_id"),
    )
    times = first_of(fields, *_TIMES), first_of(fields, "end_time_unix_nano", "end_time")
    code = str(first_of(status, "code", "status_code") or fields.get("status_code"))
    message = str(first_of(status, "message", "description") or "")
    error = message if code == "2" or "error" in code.lower() else None
    span = span_of(ids, times, fields.get("name"), error, attributes, events, resource, scope)
    # An `error.type` fails a span whose status has a message and no code.
    return span if span.error is None else span._replace(error=message)


def _in_hex(given: object, digits: int = 16) -> str:
    """Spells an id as OpenTelemetry does. One in no known form stays as it is."""
    text = str(given or "")
    if type(given) is int or _LONG_INTEGER.fullmatch(text):
        return f"{int(text or 0):0{digits}x}"
    if found := _HEX_ID.fullmatch(text):
        return found[1].lower()
    return base64.b64decode(text).hex() if _BASE64_ID.fullmatch(text) else text


def _attributes(value: object) -> Fields:
    return _dotted(_named(value))


def _named(value: object) -> Fields:
    value = parsed(value)
    return _pairs(value) if isinstance(value, list) else as_object(value)


def _pairs(pairs: object) -> Fields:
    return {str(pair.get("key")): _untyped(pair.get("value")) for pair in objects(pairs)}


def _untyped(typed: object) -> Any:
    if not isinstance(typed, dict):
        return typed
    kind, value = next(iter(typed.items()), ("", None))
    match plain_name(kind):
        case "array_value":
            values = as_object(value).get("values")
            return list(map(_untyped, values if isinstance(values, list) else ()))
        case "kvlist_value":
            return _pairs(as_object(value).get("values"))
        case "int_value" if re.fullmatch(r"-?\d{1,18}", str(value)):
            return int(str(value))
    return value


def _dotted(fields: Fields, prefix: str = "") -> Fields:
    """Phoenix nests what OTLP keeps flat."""
    flat: Fields = {}
    for name, value in fields.items():
        if isinstance(value, list) and name.endswith(("_messages", "tool_calls", "contents")):
            value = {str(number): each for number, each in enumerate(value)}
        is_nested = isinstance(value, dict) and not name.endswith(_KEPT_WHOLE)
        flat |= _dotted(value, f"{prefix}{name}.") if is_nested else {prefix + name: value}
    return flat


def _nanoseconds(time: object) -> int:
    with suppress(ValueError, OverflowError):
        return min(int(str(time)), 2**63 - 1)
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(time))
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return min(int(seconds * 1e9), 2**63 - 1)
    return 0
