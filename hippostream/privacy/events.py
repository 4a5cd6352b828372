"""Masks whole events, as every way into Kafka does before it publishes one."""

from collections import Counter
from contextlib import suppress
from typing import Any, TypeVar, cast

import orjson
from pydantic import BaseModel

from hippostream.privacy.redaction import Redactor
from hippostream.schemas import Document, Problem, Refusal, Trajectory, When, WrittenLesson
from hippostream.schemas.inputs import Event
from hippostream.schemas.limits import MAX_NAME_LENGTH, MAX_RULE_CHARS
from hippostream.schemas.pieces import PieceFields
from hippostream.schemas.wire import check_depth, parse_object, validate

E = TypeVar("E", bound=Event)
P = TypeVar("P", bound=PieceFields)

_TEXTS = {"metadata", "problem", "instructions", "expected_answer", "conversation"}
# These say whose an event is and what it is about, so they must stay as they are.
_NAMES = {"id", "tenant", "data_subject", "problem_id", "source_id", "scope", "where"}
_OF_A_RULE = {"text", "when", "metadata"}
_OF_A_PIECE = ("said", "prompt_words", "tools", "metadata")
_SOURCES = {model.kind: model for model in (Trajectory, Document)}


def masked(event: E, redactor: Redactor) -> tuple[E, Counter[str]]:
    """Gives the event with its texts masked, and how many secrets of each kind they held."""
    if isinstance(event, Trajectory | Document):
        source, counts = redactor.source(event)
        # An id that comes from the content is that of the content as it came.
        same_id = {"id": event.source_id} if counts else {}
        return cast(E, source.model_copy(update=same_id)), counts
    counts = Counter()
    if isinstance(event, WrittenLesson):
        safe = masked_rule(event, redactor, counts) | {"id": event.lesson_id}
        return (cast(E, event.model_copy(update=safe)) if counts else event), counts
    texts: dict[str, Any] = redactor.value(event.model_dump(include=_TEXTS), counts)
    if isinstance(event, Problem) and event.conversation:
        pairs = zip(event.conversation, texts["conversation"], strict=True)
        texts["conversation"] = [said.model_copy(update=fields) for said, fields in pairs]
    return (event.model_copy(update=texts) if counts else event), counts


def masked_rule(rule: BaseModel, redactor: Redactor, counts: Counter[str]) -> dict[str, Any]:
    """Returns a rule's texts, masked and still within their limits, as a mask may be longer."""
    texts: dict[str, Any] = redactor.value(rule.model_dump(include=_OF_A_RULE), counts)
    if when := texts["when"]:
        texts["when"] = When(**{name: t and t[:MAX_NAME_LENGTH] for name, t in when.items()})
    return texts | {"text": texts["text"] and texts["text"][:MAX_RULE_CHARS]}


def masked_piece(piece: P, redactor: Redactor, counts: Counter[str]) -> P:
    texts = redactor.value([getattr(piece, name) for name in _OF_A_PIECE], counts)
    return piece.model_copy(update=dict(zip(_OF_A_PIECE, texts, strict=True))) if counts else piece


def masked_value(value: bytes, kind: str, redactor: Redactor) -> bytes:
    """Masks a refused record's value, which may be anything. One with no secret stays as it is."""
    counts = Counter[str]()
    try:
        check_depth(fields := parse_object(value))
    except Refusal:
        text: str = redactor.value(value.decode(errors="replace"), counts)
        return text.encode() if counts else value
    names = {name: fields[name] for name in _NAMES & fields.keys()}
    texts = redactor.value({name: fields[name] for name in fields if name not in names}, counts)
    if counts and kind in _SOURCES:
        with suppress(Refusal):  # so that it has the same id if it is published again
            names["id"] = validate(_SOURCES[kind], fields).source_id
    return orjson.dumps(names | texts) if counts else value
