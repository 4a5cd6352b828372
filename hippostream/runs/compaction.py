"""Makes a run that is over the limit of an event fit, by leaving out what no step would keep."""

from collections.abc import Iterable
from typing import TypeVar

from hippostream.runs.turns import LONGEST_RESULT, Turns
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


def _fitted(event: E, cuts: Iterable[tuple[int, int]]) -> E:
    if len(whole := encode(event)) <= MAX_EVENT_BYTES:
        return event
    if isinstance(event, Trajectory) and event.messages and not event.has_solution:
        turns, source_id = Turns(event.messages), event.source_id
        for cut in cuts:
            shorter = event.model_copy(update={"id": source_id, "messages": turns.compact(*cut)})
            if turns.moves and len(encode(shorter)) <= MAX_EVENT_BYTES:
                return shorter
    raise too_large(whole)
