"""Makes a run that is over the limit of an event fit, by leaving out what no step would keep."""

from collections.abc import Iterable
from typing import TypeVar

from hippostream.actions.reading import read_run
from hippostream.runs.formats.dialect import called, returned, said, thought
from hippostream.runs.model import Call, Run
from hippostream.runs.rendering import LONGEST_CALL, LONGEST_RESULT
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_text, bounded
from hippostream.schemas import Refusal, Trajectory, encode
from hippostream.schemas.inputs import Event
from hippostream.schemas.limits import MAX_EVENT_BYTES
from hippostream.schemas.wire import decode, parse_object, too_large, validate

E = TypeVar("E", bound=Event)

# Each is the longest text and the longest result. These two leave more than a step keeps, so a
# secret that the cut divides, and that can then no longer be masked, is not in the step.
_GENTLE = ((MAX_EVENT_BYTES, 16_000), (MAX_EVENT_BYTES, 2 * LONGEST_RESULT))
_HARSH = ((16_000, LONGEST_RESULT), (2_000, LONGEST_RESULT), (500, 500), (120, 120), (40, 40))


def with_results_cut(event: E) -> E:
    """An event within the limit, with the same steps and the same id. Or else a `Refusal`."""
    return _fitted(event, _GENTLE)


def decode_and_cut(model: type[E], value: bytes | None) -> E:
    """Like `decode`, but a run is over the limit only if it still is with its results cut."""
    if not value or len(value) <= MAX_EVENT_BYTES or model is not Trajectory:
        return decode(model, value)
    try:
        return with_results_cut(validate(model, parse_object(value)))
    except Refusal:
        raise too_large(value) from None


def within_limit(run: Trajectory) -> Trajectory:
    """At any size, at the cost of its long texts. Its secrets must have been masked."""
    return _fitted(run, _GENTLE + _HARSH)


def compact(run: Run, longest: int = MAX_EVENT_BYTES, result: int = LONGEST_RESULT) -> list[Fields]:
    """Returns messages that hold only what becomes steps, with no text longer than these."""
    messages: list[Fields] = [said("user", bounded(run.request, longest))]
    results: list[Fields] = []
    for number, step in enumerate(run.steps):
        if not step.is_parallel:
            messages += results
            results = []
        messages += [said("user", bounded(text, longest)) for text in step.heard]
        messages.append(thought(bounded("\n".join(step.words), longest)))
        if call := step.call:
            arguments = _bounded_arguments(call, min(longest, max(result, 2 * LONGEST_CALL)))
            messages[-1] |= called(call.tool, arguments, number)
        if step.result:
            results.append(returned(bounded(step.result.text, result), number, step.failed))
    return messages + results


def _bounded_arguments(call: Call, longest: int) -> str:
    """They stay JSON if cutting their long values is enough."""
    given = call.arguments
    if isinstance(given, dict):
        given = {
            name: bounded(v, longest) if isinstance(v, str) else v for name, v in given.items()
        }
    return bounded(as_text(given), 4 * longest)


def _fitted(event: E, cuts: Iterable[tuple[int, int]]) -> E:
    if len(whole := encode(event)) <= MAX_EVENT_BYTES:
        return event
    if isinstance(event, Trajectory) and event.messages and not event.has_solution:
        run = read_run(event.messages, tools=event.tools, request=event.problem)
        source_id = event.source_id
        for cut in cuts:
            shorter = event.model_copy(update={"id": source_id, "messages": compact(run, *cut)})
            if run.steps and len(encode(shorter)) <= MAX_EVENT_BYTES:
                return shorter
    raise too_large(whole)
