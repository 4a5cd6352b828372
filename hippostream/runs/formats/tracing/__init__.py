"""Spans, from OpenTelemetry and from the tracing tools whose files have a form of their own."""

from collections.abc import Collection, Iterator

from hippostream.runs.formats.tracing import jaeger, langfuse, langsmith
from hippostream.runs.formats.tracing.otlp import Span, holds_spans, spans_in
from hippostream.runs.values import Fields, plainly_named

_TOOLS = (jaeger, langsmith, langfuse)


def is_of_a_trace(names: Collection[str]) -> bool:
    """Whether a row with these plainly named fields holds spans."""
    return holds_spans(names) or any(tool.claims(names) for tool in _TOOLS)


def exported_spans(row: Fields) -> Iterator[Span]:
    fields = plainly_named(row)
    tool = next((tool for tool in _TOOLS if tool.claims(fields)), None)
    return tool.spans(fields) if tool else spans_in(row)
