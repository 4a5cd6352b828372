"""Bytes to events and back."""

import codecs
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError

from hippostream.schemas.inputs import Event
from hippostream.schemas.limits import MAX_EVENT_BYTES, MAX_NESTING
from hippostream.schemas.outputs import Error
from hippostream.schemas.unicode import load_json

E = TypeVar("E", bound=Event)

_CONFLUENT_PREFIX_BYTES = 5  # a zero, then the schema's id
_CONTAINERS = dict, list
_MAX_FAULTS_NAMED = 5


class Refusal(Exception):
    """A fault of the event itself: processing it again would end the same way."""

    def __init__(self, code: str, message: str, *, retryable: bool = False) -> None:
        super().__init__(message)
        self.error = Error(code=code, message=message, retryable=retryable)


@dataclass(frozen=True)
class Envelope:
    """As much as can be read of a refused record."""

    id: str | None = None
    tenant: str | None = None
    metadata: dict[str, Any] | None = None
    reply_to: str | None = None


def encode(event: BaseModel) -> bytes:
    return orjson.dumps(event.model_dump(exclude_none=isinstance(event, Event)))


def decode(model: type[E], value: bytes | None) -> E:
    """Read one record's value, or raise a `Refusal` that names what is wrong with it."""
    check_size(value or b"")
    return validate(model, parse_object(value))


def check_size(value: bytes) -> None:
    if len(value) > MAX_EVENT_BYTES:
        raise too_large(value)


def too_large(value: bytes) -> Refusal:
    return Refusal(
        "too_large", f"the event has {len(value):,} bytes; the limit is {MAX_EVENT_BYTES:,}"
    )


def parse_object(value: bytes | None) -> dict[str, Any]:
    if not value:
        raise Refusal("empty_record", "the record has no value")
    if value[0] == 0:
        value = value[_CONFLUENT_PREFIX_BYTES:]
    try:
        fields = load_json(value.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise Refusal("invalid_json", f"not valid UTF-8 JSON: {error}") from None
    if not isinstance(fields, dict):
        raise Refusal("invalid_event", "an event must be a JSON object")
    return fields


def check_tenant(event: Event) -> None:
    """Refuses an event whose tenant is misspelt, as it would go into the default tenant."""
    if event.misspelt_tenant:
        raise misspelt_tenant(event)


def misspelt_tenant(event: Event) -> Refusal:
    fault = f"the field {event.misspelt_tenant!r} seems meant as tenant"
    return Refusal("invalid_event", f"{fault}; spell it so, or give a tenant beside it")


def validate(model: type[E], fields: dict[str, Any]) -> E:
    check_depth(fields)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise Refusal("invalid_event", describe(error)) from None


def describe(error: ValidationError) -> str:
    """One line that names each field at fault, and quotes none of the values."""
    faults = []
    for fault in error.errors()[:_MAX_FAULTS_NAMED]:
        field = ".".join(map(str, fault["loc"]))
        if fault["type"] == "missing":
            faults.append(f"{field} is required")
        else:
            message = fault["msg"].removeprefix("Value error, ")
            faults.append(f"{field}: {message}" if field else message)
    return "; ".join(faults)


def read_envelope(value: bytes | None) -> Envelope:
    try:
        fields = parse_object(value)
    except Refusal:
        return Envelope()

    def readable(name: str) -> Any:
        try:
            return getattr(validate(Event, {name: fields.get(name)}), name)
        except Refusal:
            return None

    reply_to = fields.get("reply_to")
    return Envelope(
        id=readable("id"),
        tenant=readable("tenant"),
        metadata=readable("metadata") if len(value or b"") <= MAX_EVENT_BYTES else None,
        reply_to=reply_to if isinstance(reply_to, str) and reply_to.strip() else None,
    )


def check_depth(fields: dict[str, Any], deepest: int = MAX_NESTING) -> None:
    level: list[Any] = [fields]
    for _ in range(deepest):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, _CONTAINERS)
        ]
        if not level:
            return
    raise too_deep()


def too_deep() -> Refusal:
    return Refusal("too_deep", f"it is nested more than {MAX_NESTING} levels deep")
