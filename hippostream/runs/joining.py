"""Joins the spans of one trace into the conversation that its agent had."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import dropwhile
from typing import TypeVar

from hippostream.runs.building import too_many_steps
from hippostream.runs.formats.tracing.conventions import SpanReading
from hippostream.runs.model import Call, Result
from hippostream.runs.parts import Heard, Instructions, Part, Words, call_of
from hippostream.runs.rendering import call_text
from hippostream.schemas.limits import MAX_STEPS

T = TypeVar("T")


def conversation_in(spans: Sequence[SpanReading]) -> list[Part]:
    """The spans are the agent's own, in order of time. They may have no content."""
    llms, executed = _llms_and_tools(spans)
    request = next((span.request for span in spans if span.kind == "agent"), None)
    parts = _opening(_spoken(llms[0].given) if llms else [], executed[0], request)
    asked: list[Part] = []
    for number, llm in enumerate(llms, 1):
        asked, following = llm.given or asked, llms[number].given if number < len(llms) else []
        news = _news(_spoken(following), asked, llm.replies)
        parts += _with_results([*llm.replies, *news], executed[number])
    instructions = [
        part for llm in llms[:1] for part in llm.given if isinstance(part, Instructions)
    ]
    return parts and [*instructions, *parts]


def _llms_and_tools(
    spans: Sequence[SpanReading],
) -> tuple[list[SpanReading], list[list[SpanReading]]]:
    """Returns the LLM's calls, and the tools that ran before the first of them and after each."""
    tried = [span for span in spans if span.kind == "llm" and span.has_messages]
    # One that failed is made again, with the same messages. The last may still have news.
    llms = [span for span in tried if span.replies or span is tried[-1]]
    if not llms:  # an agent that runs elsewhere has only its own span, which is whole at its end
        agents = [span for span in spans if span.kind == "agent" and _spoken(span.given)]
        llms = [span._replace(start=span.end) for span in agents[:1]]
    ids = [(call.id, n) for n, llm in enumerate(llms, 1) for call in _only(Call, llm.replies)]
    uses = Counter(call_id for call_id, _ in ids)
    # An id is surer than the clocks of two machines, unless it repeats.
    asked_in = {call_id: number for call_id, number in ids if call_id and uses[call_id] == 1}
    executed: list[list[SpanReading]] = [[] for _ in range(len(llms) + 1)]
    times = sorted((llm.start, llm.end) for llm in llms)
    if len(tools := [span for span in spans if span.kind == "tool"]) > MAX_STEPS:
        raise too_many_steps()
    for tool in tools:
        by_time = bisect_right(times, (tool.start, tool.end))
        executed[asked_in.get(tool.call_id or "", by_time)].append(tool)
    return llms, executed


def _opening(given: list[Part], executed: list[SpanReading], request: str | None) -> list[Part]:
    """A first prompt may wrap the request in a template, and in whatever was retrieved."""
    if any(map(_is_reply, given)):
        return _with_results(given, executed)
    calls = [part for tool in executed for part in _unasked(tool)]
    wrap = next((part for part in _only(Heard, given) if request and request in part.text), None)
    if request and (wrap or calls or not given):
        return [Heard(request), *calls, *(part for part in given if part is not wrap)]
    return given + calls


def _news(given: list[Part], asked: list[Part], replies: list[Part]) -> list[Part]:
    """Returns what a call's prompt adds after the last reply that we already have."""
    positions = [n for n, part in enumerate(given) if _is_reply(part)]
    if not positions:
        return [part for part in given if part not in asked]
    answered = {result.call_id for result in _only(Result, replies)}  # by the provider itself
    waiting = [call for call in _only(Call, replies) if call.id not in answered]
    last = list(map(_gist, waiting or replies))[-1:]
    known = next((n for n in reversed(positions) if [_gist(given[n])] == last), positions[-1])
    news = dropwhile(_is_reply, given[known + 1 :])
    return [p for p in news if not (isinstance(p, Result) and p.call_id and p.call_id in answered)]


def _gist(part: Part) -> str | None:
    """Returns what stays the same when a reply is sent back in another form."""
    if isinstance(part, Call):
        return part.id or call_text(part)
    return part.text.strip() if isinstance(part, Words) else None


def _with_results(parts: list[Part], executed: list[SpanReading]) -> list[Part]:
    """Gives each call its result as the LLM was told it, or else as its tool's span has it."""
    rounds: list[list[Part]] = []
    for part in parts:
        if not rounds or (_is_reply(part) and not _is_reply(rounds[-1][-1])):
            rounds.append([])
        rounds[-1].append(part)
    joined: list[Part] = []
    unmatched = list(executed)
    for said in rounds or [[]]:
        calls, told = _only(Call, said), _only(Result, said)
        answers = _matched(calls, told, _has_its_id, lambda *_: True)
        tools = _matched(calls, unmatched, _has_its_id, _has_its_arguments, _has_its_tool)
        joined += filter(_is_reply, said)
        for call, answer, tool in zip(calls, answers, tools, strict=True):
            failed = tool is not None and tool.failed
            if result := answer or (tool and (tool.result or failed) and Result(tool.result)):
                joined.append(result._replace(call_id=call.id, is_error=failed or result.is_error))
        is_last = not rounds or said is rounds[-1]
        unasked = [part for tool in unmatched for part in _unasked(tool)] if is_last else []
        joined += [*(unasked or told), *_only(Heard, said)]
    return joined


def _matched(
    calls: list[Call], offered: list[T], *tests: Callable[[Call, T], bool]
) -> list[T | None]:
    """Finds for each call what passes the surest test, and takes that out of `offered`."""
    found: list[T | None] = [None] * len(calls)
    for test in tests:
        for number, call in enumerate(calls):
            passing = (n for n, each in enumerate(offered) if test(call, each))
            if found[number] is None and (position := next(passing, None)) is not None:
                found[number] = offered.pop(position)
    return found


def _has_its_id(call: Call, other: SpanReading | Result) -> bool:
    return call.id is not None and call.id == other.call_id


def _has_its_arguments(call: Call, span: SpanReading) -> bool:
    return call.repeats(call_of(span.tool, span.arguments))


def _has_its_tool(call: Call, span: SpanReading) -> bool:
    return call.tool == span.tool


def _unasked(span: SpanReading) -> list[Part]:
    """Makes a call of a tool's span that no reply shows, such as a chain's retrieval."""
    return [call_of(span.tool, span.arguments), Result(span.result, is_error=span.failed or None)]


def _is_reply(part: Part) -> bool:
    return not isinstance(part, Heard | Result)


def _spoken(parts: list[Part]) -> list[Part]:
    return [part for part in parts if not isinstance(part, Instructions)]


def _only(kind: type[T], parts: list[Part]) -> list[T]:
    return [part for part in parts if isinstance(part, kind)]
