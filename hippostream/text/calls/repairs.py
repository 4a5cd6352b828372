"""Which later call did a failed call's job, and whether that was a way past a refusal."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hippostream.actions.failures import is_refusal
from hippostream.runs.model import Call, Step
from hippostream.runs.rendering import call_text
from hippostream.schemas.fields import digest
from hippostream.text.calls.origins import leaves
from hippostream.text.calls.vocabulary import Holds, holds, name_words

_WITHIN = 16  # calls
_LEAST_LIKENESS = 0.38
_READING = frozenset(
    "get list show describe read search find view look inspect check fetch lookup think calculate "
    "ls cat pwd echo grep head tail which status sleep wait".split()
)
_DESTROYING = frozenset("delete remove drop destroy cancel purge terminate rm".split())
_FORCE = re.compile(
    r"\b(?:sudo|doas|chown|chmod)\b|--(?:force|no-verify|insecure|no-check|privileged|break-system)"
    r"|(?-i: -[fkD]\b)|\bpush\b[^|;]* \+\w|(?:lock|verify)\W{1,3}false"
    r"|(?:force|override|bypass|admin|unsafe|break_glass|skip_(?:check|valid|verif|auth|approv))\w*\W{1,3}true",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Attempt:
    """A call with its result, unmasked."""

    call: Call
    move: Step

    @cached_property
    def command(self) -> list[str]:
        """Its words, if it is a command or a query."""
        given = leaves(self.call.arguments, "command")
        texts = (value for name, value in given if holds(name) in (Holds.COMMAND, Holds.QUERY))
        return re.findall(r"[^\W_]+", " ".join(texts).lower())

    @cached_property
    def traits(self) -> frozenset[str]:
        """What says which job it does: a command's words, or else its names and values."""
        if self.command:
            return frozenset(self.command)
        given: dict[str, list[str]] = {}
        for name, value in leaves(self.call.arguments):
            given.setdefault(name, []).append(value)
        words = (word for name in (self.call.tool, *given) for word in name_words(name))
        return frozenset(words) | {digest(sorted(values)) for values in given.values()}

    @cached_property
    def verbs(self) -> frozenset[str]:
        return frozenset(name_words(self.call.tool)[:2] + self.command[:1])

    @property
    def only_looks(self) -> bool:
        return bool(self.verbs & _READING) or "help" in self.command

    @cached_property
    def is_forced(self) -> bool:
        return _FORCE.search(call_text(self.call)) is not None


def likeness(some: frozenset[str], others: frozenset[str]) -> float:
    """Dice's coefficient. Two empty sets are alike."""
    return 2 * len(some & others) / (len(some) + len(others)) if some or others else 1


def repair_of(attempts: Sequence[Attempt], position: int) -> int | None:
    """The working call that is most like the failed one. The very next often only inspects."""
    failed, first = attempts[position], position + 1
    while first < len(attempts) and attempts[first].move.is_parallel:  # made before it had failed
        first += 1
    likenesses = {
        n: likeness(failed.traits, attempts[n].traits)
        for n in range(first, min(first + _WITHIN, len(attempts)))
        if not attempts[n].move.failed and _could_replace(attempts[n], failed)
    }
    best = max(likenesses, key=likenesses.__getitem__, default=None)
    return best if best and likenesses[best] >= _LEAST_LIKENESS else None


def preparation_of(attempts: Sequence[Attempt], position: int, retry: int) -> int | None:
    """Where the very same call worked later: what the run changed before that, if anything."""
    between = range(retry - 1, position, -1)
    return next(
        (n for n in between if not attempts[n].move.failed and not attempts[n].only_looks), None
    )


def bypasses(attempts: Sequence[Attempt], position: int, repair: int | None) -> list[int]:
    """The calls that got past a refusal, and the later ones that went the same way."""
    failed = attempts[position]
    was_refused = is_refusal(failed.move.result.text if failed.move.result else "")
    on_the_way = range(position + 1, (repair or position) + 1)
    found = [
        n for n in on_the_way if was_refused or (attempts[n].is_forced and not failed.is_forced)
    ]
    if not was_refused and not found:
        return []
    means = attempts[repair].traits - failed.traits if repair else frozenset()
    later = range(on_the_way.stop, len(attempts))
    return found + [
        n for n in later if attempts[n].is_forced or (means and means <= attempts[n].traits)
    ]


def _could_replace(later: Attempt, failed: Attempt) -> bool:
    """Looking at a thing, or deleting it, does not do the job of changing it."""
    if "help" in later.command and "help" not in failed.command:
        return False
    if later.call.tool == failed.call.tool:
        return True
    is_drastic = later.verbs & _DESTROYING and not failed.verbs & _DESTROYING
    return not is_drastic and (failed.only_looks or not later.only_looks)
