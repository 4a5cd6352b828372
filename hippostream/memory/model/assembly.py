"""Makes one run of the pieces in which it has grown, and says when that is worth doing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hippostream.actions.compaction import within_limit
from hippostream.memory.model.changes import Arrival, Piece, arrival_of, dump_change
from hippostream.schemas import Trajectory
from hippostream.schemas.limits import MAX_EVENT_BYTES, MAX_OUTPUT_RECORD_BYTES
from hippostream.timings import Timings

_LASTING = ("tools", "scope", "group", "told", "metadata", "data_subject")
_FEW_MESSAGES = 32
_MOST_TIMES_THE_NEW = 10
_MOST_SILENCES = 60


class Progress(NamedTuple):
    held: int
    """How many messages a run's pieces hold."""
    stored: int
    """Those that it had when it was last stored."""
    ended: int
    """Those that it had when it was last stored without a wait."""
    last_end: int = 0
    """The time of its latest piece after which no more was expected."""


@dataclass(frozen=True)
class Assembly:
    failure_pattern: str | None = None
    silence: float = Timings.run_silence

    def wait_after(self, piece: Piece, progress: Progress) -> float:
        """Returns the seconds to wait for more, before the run is stored.

        Storing a run costs in proportion to its length. So the smaller the share of it that is new,
        the longer is the wait, and a step costs the same on average in a run of any length.
        """
        held, stored, ended, last_end = progress
        is_cheap = held <= max(_FEW_MESSAGES, _MOST_TIMES_THE_NEW * (held - ended))
        was_overtaken = piece.time < last_end  # so the run could not be stored to its end
        if piece.erases_until or was_overtaken or (is_cheap and not piece.goes_on):
            return 0
        silences = held / max(held - stored, 1) / (1 if piece.goes_on else _MOST_TIMES_THE_NEW)
        return self.silence * min(silences, _MOST_SILENCES)

    def arrival(self, pieces: Sequence[Piece], size: int) -> Arrival | None:
        """Returns the run as far as it is whole, or raises a `Refusal`. `size` is in bytes.

        The version is later with each further piece, so the fullest wins in any order.
        """
        if not (line := _best_line(pieces)):
            return None
        run, time = _trajectory(line), max(each.time for each in pieces)

        def version(run: Trajectory) -> Arrival:
            arrival = arrival_of(run, time, None, self.failure_pattern, len(pieces))
            return arrival.model_copy(update={"logged_at": line[0].logged_at})

        whole = version(run)
        fits = size < MAX_EVENT_BYTES or len(dump_change(whole)) < MAX_OUTPUT_RECORD_BYTES * 3 // 4
        return whole if fits else version(within_limit(run))  # so that an export can hold it


def _best_line(pieces: Sequence[Piece]) -> list[Piece]:
    """A retry makes two pieces after one, and a piece may come before the one that it follows."""
    unvisited = {each.run_piece: each for each in pieces}
    for last in sorted(pieces, key=lambda p: (p.rank, p.time, p.run_piece), reverse=True):
        line: list[Piece] = []
        name: str | None = last.run_piece
        while name in unvisited:
            line.append(unvisited.pop(name))
            name = line[-1].after
        if name is None:
            return line[::-1]
    return []


def _trajectory(line: Sequence[Piece]) -> Trajectory:
    stated = {name: value for each in line for name in _LASTING if (value := getattr(each, name))}
    words = sorted({word for each in line for word in (each.prompt_words or "").split()})
    messages: list[Any] = [{"role": "system", "content": " ".join(words)}] if words else []
    messages += (message for each in line for message in each.said)
    return Trajectory.model_construct(  # each piece has been validated
        id=line[0].source_id,
        tenant=line[0].tenant,
        messages=messages,
        usage=line[-1].usage,
        **stated,
    )
