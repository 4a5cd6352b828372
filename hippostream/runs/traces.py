"""One trace as a trajectory, which depends on its spans and not on how they came."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from heapq import nlargest
from operator import itemgetter

from hippostream.runs.formats.tracing.conventions import SpanReading
from hippostream.runs.formats.tracing.otlp import is_trace_id
from hippostream.runs.joining import conversation_in
from hippostream.runs.values import Fields


def trajectory_of(trace: str, readings: Iterable[SpanReading]) -> Fields:
    """Returns the event's fields, with its messages as parts. It may have none."""
    spans = sorted(_distinct(readings), key=lambda span: (span.start, -span.end, span.id))
    own = _agents_own(spans)
    metadata = {name: value for span in reversed(own) for name, value in span.metadata.items()}
    return {
        "id": trace if is_trace_id(trace) else None,
        "messages": conversation_in(own),
        "data_subject": next((span.user for span in spans if span.user), None),
        "metadata": metadata | {"trace_id": trace},
    }


def _distinct(readings: Iterable[SpanReading]) -> list[SpanReading]:
    """Keeps one of the spans that claim the same id, and always the same one."""
    copies: defaultdict[str | int, list[SpanReading]] = defaultdict(list)
    for number, span in enumerate(readings):
        copies[span.id or number].append(span)
    return [max(alike, key=repr) if alike[1:] else alike[0] for alike in copies.values()]


def _agents_own(spans: list[SpanReading]) -> list[SpanReading]:
    """Drops the spans inside a tool, and those of an LLM's call within another such call."""
    answered = {span.id for span in spans if span.kind == "llm" and span.replies} - {""}
    spans = [span for span in spans if span.kind != "llm" or span.parent not in answered]
    within = _within_tools(spans)
    outside = [span for span in spans if span.id not in within]
    if answered and not any(span.id in answered or span.request for span in outside):
        # The whole agent is a tool of something that the trace does not show.
        return [span for span in spans if span.kind != "tool" or span.id in within]
    return outside


def _within_tools(spans: list[SpanReading]) -> set[str]:
    tools = [span for span in spans if span.kind == "tool" and span.id]
    known = {span.id for span in spans} | {""}
    children: dict[str, list[str]] = {}
    pending = [tool.id for tool in tools]
    for span in spans:
        children.setdefault(span.parent, []).append(span.id)
    # The spans between a tool and its own LLM may be foreign ones, which are not kept.
    adrift = [span for span in spans if span.kind == "llm" and span.parent not in known]
    pending += (span.parent for span in _during(tools, adrift))
    within: set[str] = set()
    while pending:
        found = children.pop(pending.pop(), [])
        within.update(found)
        pending += found
    return within - {""}


def _during(tools: list[SpanReading], spans: list[SpanReading]) -> Iterator[SpanReading]:
    """The spans that lie within the time of a tool which is not their sibling."""
    waiting = deque(tools)
    ends: dict[str, int] = {}  # by parent. Of the two latest, one is not the span's own
    for span in spans:
        while waiting and waiting[0].start <= span.start:
            tool = waiting.popleft()
            ends[tool.parent] = max(tool.end, ends.get(tool.parent, 0))
            ends = dict(nlargest(2, ends.items(), key=itemgetter(1)))
        if any(span.start < span.end <= end for name, end in ends.items() if name != span.parent):
            yield span
