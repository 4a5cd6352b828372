"""Cuts a run's new messages, which have been masked, into the events that carry them."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson

from hippostream.memory.store.side.bookmarks import Bookmark
from hippostream.proxy.transcript import (
    LONGEST_TEXT,
    TranscriptEntry,
    id_of_part,
    in_parts,
    shortened,
)
from hippostream.runs.tools import tools_in
from hippostream.runs.values import Fields, as_text, bounded
from hippostream.schemas import Refusal, RunPiece
from hippostream.schemas.fields import digest
from hippostream.schemas.limits import MAX_EVENT_BYTES
from hippostream.schemas.pieces import TimedPiece
from hippostream.schemas.wire import check_depth, validate

_LARGEST_MESSAGE = MAX_EVENT_BYTES // 8
_LARGEST_PIECE = MAX_EVENT_BYTES // 2  # which leaves room for the tools
_CUTS = (LONGEST_TEXT, 2_000, 200)


def unrecorded(
    transcript: list[TranscriptEntry], recorded: int, number: int
) -> dict[int, list[TranscriptEntry]]:
    """Returns the later entries by part. The last recorded one is in the part of that number."""
    new, parts = transcript[recorded:], in_parts(transcript)
    if len(parts) <= number:
        return {number: new}
    in_its_part = {*parts[number - 1]}
    return {
        number: [each for each in new if each in in_its_part],
        **dict(enumerate(parts[number:], number + 1)),
    }


@dataclass
class PieceMaker:
    """Goes on from a run's bookmark, and moves that along."""

    bookmark: Bookmark
    time: int
    source_id: str
    run_id: str
    """It differs from the source's id for a later conversation under the run's id."""
    whose: Fields
    """Every piece has these fields."""
    lasting: Mapping[str, Any]
    """A piece has those of these fields that have changed, such as the tools."""
    made_safe: Callable[[str, Any], Any] = lambda _, value: value
    """It masks the value of a lasting field."""
    pieces: list[tuple[TimedPiece, int]] = field(default_factory=list)
    """Each is with the size of its messages."""

    def add(self, number: int, said: Sequence[Fields], **last: Any) -> None:
        """Adds messages to a part. The last of their pieces gets the other fields."""
        if number != self.bookmark.number:
            self.bookmark = self.bookmark._replace(piece=None, length=0, number=number, stated={})
        id_ = id_of_part(self.source_id, number) if number > 1 else self.source_id
        self.bookmark = self.bookmark._replace(length=self.bookmark.length + len(said))
        *earlier, (final, size) = _in_batches(said)
        for batch, its_size in earlier:
            self._add({"id": id_, "said": batch, "goes_on": True}, its_size)
        self._add({"id": id_, "said": final, "rank": self.bookmark.length, **last}, size)

    def _add(self, fields: Fields, size: int) -> None:
        bookmark, name, lasting = self.bookmark, secrets.token_hex(5), {**self.lasting}
        if fields["id"] != self.run_id:
            lasting["metadata"] = {**(lasting.get("metadata") or {}), "part_of": self.run_id}
            lasting["told"] = None  # its steps are counted in the first part
        hashes = {n: digest(value)[:12] for n, value in lasting.items() if value}
        changed = (n for n, hash_ in hashes.items() if hash_ != bookmark.stated.get(n))
        fields |= {n: self.made_safe(n, lasting[n]) for n in changed}
        fields |= {"run_piece": name, "after": bookmark.piece, "opened_at": bookmark.opened_at}
        self.pieces.append((TimedPiece(validate(RunPiece, fields | self.whose), self.time), size))
        self.bookmark = bookmark._replace(
            piece=name, time=self.time, stated={**bookmark.stated, **hashes}
        )


def fitted_tools(tools: Sequence[Any]) -> Any:
    """Definitions that would cost the run its record give way to their names."""
    with suppress(Refusal):
        check_depth({"tools": tools})
        if len(as_text(tools).encode()) <= MAX_EVENT_BYTES // 4:
            return tools
    return list(tools_in(tools))


def _in_batches(said: Sequence[Fields]) -> Iterator[tuple[list[Fields], int]]:
    batch: list[Fields] = []
    size = 0
    for message, its_size in map(_fitted, said):
        if batch and size + its_size > _LARGEST_PIECE:
            yield batch, size
            batch, size = [], 0
        batch.append(message)
        size += its_size + 1
    yield batch, size


def _fitted(message: Fields) -> tuple[Fields, int]:
    """A piece that a worker refused would keep all the later ones of its run out."""
    if (size := len(orjson.dumps(message))) <= _LARGEST_MESSAGE:
        return message, size
    for longest in _CUTS:
        if (size := len(orjson.dumps(short := shortened(message, longest)))) <= _LARGEST_PIECE:
            return short, size
    return _fitted({"role": message.get("role"), "content": bounded(as_text(short), LONGEST_TEXT)})
