"""The files of tracing tools that have a form of their own, as OpenTelemetry's spans."""

from collections.abc import Collection, Iterator

from hippostream.runs.traces.exports import jaeger, langfuse, langsmith
from hippostream.runs.traces.fields import Fields, plainly_named
from hippostream.runs.traces.spans import Span, holds_spans, spans_in

_TOOLS = (jaeger, langsmith, langfuse)


def is_of_a_trace(names: Collection[str]) -> bool:
    """By the plain names of a row's fields."""
    return holds_spans(names) or any(tool.claims(names) for tool in _TOOLS)


def exported_spans(row: Fields) -> Iterator[Span]:
    fields = plainly_named(row)
    tool = next((tool for tool in _TOOLS if tool.claims(fields)), None)
    return spans_in(list(tool.spans(fields)) if tool else row)
