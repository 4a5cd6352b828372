"""Makes a run that is over the limit of an event fit, by leaving out what no step would keep.

Each call's outcome is judged by its whole result, and is written beside what is left of that.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from hippostream.actions.reading import run_of
from hippostream.runs.model import Run
from hippostream.runs.rendering import LONGEST_CALL, LONGEST_RESULT
from hippostream.runs.values import bounded
from hippostream.runs.writing import messages_of
from hippostream.schemas import Refusal, Trajectory, encode
from hippostream.schemas.inputs import Event
from hippostream.schemas.limits import MAX_EVENT_BYTES
from hippostream.schemas.wire import decode, parse_object, too_large, validate

E = TypeVar("E", bound=Event)

_LONGEST_INSTRUCTIONS = 64_000
# Each is the longest text and the longest result. These two leave more than a step keeps, so a
# secret that the cut divides, and that can then no longer be masked, is not in the step.
_GENTLE = ((MAX_EVENT_BYTES, 16_000), (MAX_EVENT_BYTES, 2 * LONGEST_RESULT))
_HARSH = ((16_000, LONGEST_RESULT), (2_000, LONGEST_RESULT), (500, 500), (120, 120), (40, 40))


def with_results_cut(event: E, run: Run | None = None) -> E:
    """Returns an event within the limit, with the same steps and id, or raises a `Refusal`.

    A caller that has read the event's run passes it, so that it is not read again.
    """
    return _fitted(event, _GENTLE, run)


def decode_and_cut(model: type[E], value: bytes | None) -> E:
    """Like `decode`, but a run is over the limit only if it still is with its results cut."""
    if not value or len(value) <= MAX_EVENT_BYTES or model is not Trajectory:
        return decode(model, value)
    try:
        return with_results_cut(validate(model, parse_object(value)))
    except Refusal:
        raise too_large(value) from None


def within_limit(trajectory: Trajectory, run: Run | None = None) -> Trajectory:
    """Fits a run of any size, at the cost of its long texts. Its secrets must have been masked."""
    return _fitted(trajectory, _GENTLE + _HARSH, run)


def _fitted(event: E, cuts: Iterable[tuple[int, int]], run: Run | None) -> E:
    if len(whole := encode(event)) <= MAX_EVENT_BYTES:
        return event
    if isinstance(event, Trajectory) and not event.has_solution and (run := run or run_of(event)):
        same = {"id": event.source_id, "tools": None}  # the messages then hold the tools
        for cut in cuts if run.steps else ():
            shorter = event.model_copy(update=same | {"messages": messages_of(_cut(run, *cut))})
            if len(encode(shorter)) <= MAX_EVENT_BYTES:
                return shorter
    raise too_large(whole)


def _cut(run: Run, longest: int, longest_result: int) -> Run:
    def short(texts: list[str]) -> list[str]:
        return [bounded(text, longest) for text in texts]

    longest_value, steps = min(longest, max(longest_result, 2 * LONGEST_CALL)), []
    for whole in run.steps:
        steps.append(step := replace(whole, heard=short(whole.heard), words=short(whole.words)))
        if step.call:
            step.call = step.call.shortened(longest_value)
        if result := step.result:
            text = bounded(result.text, longest_result)
            step.result = result._replace(text=text, outcome=step.outcome)
    return replace(
        run,
        request=bounded(run.request, longest),
        steps=steps,
        heard=[],
        instructions=bounded(run.instructions, min(longest, _LONGEST_INSTRUCTIONS)),
    )
