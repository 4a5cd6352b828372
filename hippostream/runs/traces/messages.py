"""Joins the spans of one trace into the conversation that its agent had."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from hippostream.runs.messages import read_messages
from hippostream.runs.model import Call, Result
from hippostream.runs.parts import Words, call_of
from hippostream.runs.reader import too_many_steps
from hippostream.runs.rendering import call_text
from hippostream.runs.traces.conventions import Reading, result_message
from hippostream.runs.traces.fields import Fields
from hippostream.schemas.limits import MAX_STEPS

T = TypeVar("T")


def messages_of(spans: Sequence[Reading]) -> list[Fields]:
    """The spans are the agent's own, in order of time. Empty if none has any content."""
    turns, executed = _turns(spans)
    request = next((span.request for span in spans if span.kind == "agent"), None)
    messages = _opening(turns[0].given if turns else [], executed[0], request)
    asked: list[Fields] = []
    for number, turn in enumerate(turns, 1):
        asked = turn.given or asked
        news = _news(turns[number].given, asked, turn.replies) if number < len(turns) else []
        messages += _with_results([*turn.replies, *news], executed[number])
    return messages


def _turns(spans: Sequence[Reading]) -> tuple[list[Reading], list[list[Reading]]]:
    """The LLM's calls; and the tools that ran before the first, and after each."""
    llms = [span for span in spans if span.kind == "llm" and (span.given or span.replies)]
    # One that failed is made again, with the same messages. The last may still have news.
    turns = [span for span in llms if span.replies or span is llms[-1]]
    if not turns:  # an agent that runs elsewhere has only its own span, which is whole at its end
        agents = [span for span in spans if span.kind == "agent" and span.given]
        turns = [span._replace(start=span.end) for span in agents[:1]]
    ids = [(call.id, n) for n, turn in enumerate(turns, 1) for call in _calls(turn.replies)]
    uses = Counter(call_id for call_id, _ in ids)
    # An id is surer than the clocks of two machines, unless it repeats.
    asked_in = {call_id: number for call_id, number in ids if call_id and uses[call_id] == 1}
    executed: list[list[Reading]] = [[] for _ in range(len(turns) + 1)]
    times = sorted((turn.start, turn.end) for turn in turns)
    if len(tools := [span for span in spans if span.kind == "tool"]) > MAX_STEPS:
        raise too_many_steps()
    for tool in tools:
        by_time = bisect_right(times, (tool.start, tool.end))
        executed[asked_in.get(tool.call_id or "", by_time)].append(tool)
    return turns, executed


def _opening(given: list[Fields], executed: list[Reading], request: str | None) -> list[Fields]:
    """A first prompt may wrap the request in a template, and in whatever was retrieved."""
    if any(map(_is_reply, given)):
        return _with_results(given, executed)
    calls = [message for tool in executed for message in _unasked(tool)]
    wrap = next((m for m in given if request and request in m["content"]), None)
    if request and (wrap or calls or not given):
        return [{"role": "user", "content": request}, *calls, *(m for m in given if m is not wrap)]
    return given + calls


def _news(given: list[Fields], asked: list[Fields], replies: list[Fields]) -> list[Fields]:
    """Each call repeats the conversation. New is what follows the last reply that we have."""
    places = [n for n, message in enumerate(given) if _is_reply(message)]
    if not places:
        return [message for message in given if message not in asked]
    gist = _gist(replies)[-1:]
    known = next((n for n in reversed(places) if _gist([given[n]])[-1:] == gist), places[-1])
    return given[known + 1 :]


def _gist(messages: list[Fields]) -> list[str]:
    """What stays the same when a reply is sent back in another form."""
    words = [part.text.strip() for _, part in read_messages(messages) if isinstance(part, Words)]
    return [call.id or call_text(call) for call in _calls(messages)] or words


def _with_results(messages: list[Fields], executed: list[Reading]) -> list[Fields]:
    """A result is as the LLM was told it, or else as its tool's span has it."""
    rounds: list[list[Fields]] = []
    for message in messages:
        if not rounds or (_is_reply(message) and not _is_reply(rounds[-1][-1])):
            rounds.append([])
        rounds[-1].append(message)
    joined: list[Fields] = []
    unmatched = list(executed)
    for said in rounds or [[]]:
        replies = list(filter(_is_reply, said))
        told = [message for message in said if message.get("role") == "tool"]
        calls = _calls(replies)
        answers = _matched(calls, told, lambda c, m: c.id == m["tool_call_id"], lambda *_: True)
        tools = _matched(calls, unmatched, _has_its_id, _has_its_arguments, _has_its_tool)
        joined += replies
        for call, answer, tool in zip(calls, answers, tools, strict=True):
            joined += _result(call, answer, tool)
        if unmatched and (not rounds or said is rounds[-1]):
            told = [message for tool in unmatched for message in _unasked(tool)]
        joined += told + [message for message in said if message.get("role") == "user"]
    return joined


def _matched(
    calls: list[Call], offered: list[T], *tests: Callable[[Call, T], bool]
) -> list[T | None]:
    """For each call, what passes the surest test. That is taken out of `offered`."""
    found: list[T | None] = [None] * len(calls)
    for test in tests:
        for number, call in enumerate(calls):
            passing = (n for n, each in enumerate(offered) if test(call, each))
            if found[number] is None and (place := next(passing, None)) is not None:
                found[number] = offered.pop(place)
    return found


def _has_its_id(call: Call, span: Reading) -> bool:
    return call.id is not None and call.id == span.call_id


def _has_its_arguments(call: Call, span: Reading) -> bool:
    return call.repeats(call_of(span.tool, span.arguments))


def _has_its_tool(call: Call, span: Reading) -> bool:
    return call.tool == span.tool


def _result(call: Call, told: Fields | None, span: Reading | None) -> list[Fields]:
    failure = {"is_error": True} if span and span.failed else {}
    if told:
        return [told | {"tool_call_id": call.id} | failure]
    if span and (span.result or span.failed):
        return [result_message(Result(span.result, call.id)) | failure]
    return []


def _unasked(span: Reading) -> list[Fields]:
    """A call that no reply shows, such as a chain's retrieval."""
    call = {"name": span.tool, "arguments": span.arguments}
    result = Result(span.result, is_error=span.failed or None)
    return [{"role": "assistant", "tool_calls": [call]}, result_message(result)]


def _is_reply(message: Fields) -> bool:
    return message.get("role") not in ("user", "tool")


def _calls(messages: list[Fields]) -> list[Call]:
    return [part for _, part in read_messages(messages) if isinstance(part, Call)]
