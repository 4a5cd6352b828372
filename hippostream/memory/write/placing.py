"""Tells a shard what a source holds, in scripts that are each short. See lua/shared/placing.lua."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hippostream.database import Database
from hippostream.database.connections import RedisCall
from hippostream.memory.model.placement import Placement

_ITEMS_A_SCRIPT = 32
_MORE_TO_SWEEP = 2

Arguments = Sequence[str | bytes | int | float]


@dataclass(frozen=True)
class Placing:
    script: str
    keys: Sequence[str]
    placement: Placement[Any]
    whole: Arguments
    parts: Sequence[Arguments] = ()
    """These are staged first, each by a script of its own."""

    def call(self, mode: str, arguments: Arguments, *, when_full: bool) -> RedisCall:
        head = mode, self.placement.source_id, self.placement.revision
        return RedisCall(self.script, self.keys, [*head, *arguments], when_full)


def to_stage(items: Sequence[Arguments]) -> list[Sequence[Arguments]]:
    """Cuts the items into parts. There are none if one script can take all the items."""
    starts = range(0, len(items), _ITEMS_A_SCRIPT)
    return [items[start : start + _ITEMS_A_SCRIPT] for start in starts] if len(starts) > 1 else []


async def place(
    database: Database, placings: Sequence[Placing], others: Sequence[RedisCall], *, when_full: bool
) -> list[bool]:
    """Whether the shard took each placing, and then each of the other calls."""
    for each in placings:
        for part in each.parts:
            await database.run([each.call("stage", part, when_full=when_full)])
    calls = [each.call("place", each.whole, when_full=when_full) for each in placings]
    calls += [call._replace(when_full=when_full) for call in others]
    replies = await database.run(calls, durably=True)
    for number, each in enumerate(placings):
        while replies[number] == _MORE_TO_SWEEP:
            sweep = each.call("sweep", (), when_full=True)
            [replies[number]] = await database.run([sweep], durably=True)
    return list(map(bool, replies))
