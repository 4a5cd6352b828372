"""A run's calls, masked, with the later call that did the job of each one that failed."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from itertools import filterfalse
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from hippostream.actions.failures import gist_of, is_transient, template_of
from hippostream.runs.model import Call, Step
from hippostream.runs.rendering import call_text
from hippostream.text.calls.masked_errors import masked_error
from hippostream.text.calls.masking import masked_call, tool_name
from hippostream.text.calls.origins import Origins
from hippostream.text.calls.placeholders import PLACEHOLDER, Placeholders
from hippostream.text.calls.repairs import Attempt, bypasses, preparation_of, repair_of
from hippostream.text.entities import FUNCTION_WORDS

_LONGEST_ERROR = 160
_MOST_BLAMED = 3
_MOST_CACHED = 4096
_WORD = re.compile(r"\w+(?:\.\w+)*|(?<![\w-])--?[A-Za-z][\w-]*")
_ARGUMENT_OR_PROGRAM = re.compile(r'\w+="\w+ |\w+(?:=|: )(?=["<\[{\d])')
_QUOTED = re.compile(r"""(?<!\w)['"`‘]([^'"`’]+)['"`’]""")


class MaskedCall(BaseModel):
    model_config = ConfigDict(frozen=True)

    tool: str
    text: str
    error: str | None = None
    """None if the call worked."""
    is_transient: bool = False
    """The same call simply worked later, or the error says that it might."""
    repair: int | None = None
    """The position of the later call that did this one's job."""
    changed: list[str] = Field(default_factory=list)
    """The arguments to which the repair gave other values."""
    was_retried: bool = False
    """The repair only prepared the way, and this very call then worked."""
    is_bypass: bool = False
    """It got past a refusal of permission or policy."""
    is_repeat: bool = False
    """The run had made it before, with the same result."""

    @cached_property
    def template(self) -> str:
        return template_of(self.error or "")

    @cached_property
    def words(self) -> frozenset[str]:
        """Of its arguments. A dotted name counts whole, and by its parts."""
        return _words(self.text.partition("(")[2])

    @cached_property
    def blamed(self) -> frozenset[str]:
        """Those of its words that the error lays the blame on."""
        error = self.error or ""
        for name in _QUOTED.findall(PLACEHOLDER.sub("", error))[:1]:
            name = name.lower()
            if blamed := {name} & self.words or {name.rpartition(".")[2]} & self.words:
                return frozenset(blamed)
        # An error often names the program and the argument too, which are not at fault.
        named = _words(" ".join(_ARGUMENT_OR_PROGRAM.findall(self.text)))
        shared = _words(error.partition(":")[2] or error) & self.words - FUNCTION_WORDS - named
        return shared if len(shared) <= _MOST_BLAMED else frozenset()


def outline(moves: Sequence[Step], opening: str = "") -> list[MaskedCall]:
    """Of the calls that have a result."""
    attempts = [Attempt(m.call, m) for m in moves if m.call and m.result]
    calls = masked_calls(moves, {each.move for each in attempts}, opening) if attempts else []
    for position, failed in enumerate(attempts):
        if failed.move.failed:
            repair = repair_of(attempts, position)
            learned = _learned(attempts, calls, position, repair) if repair else {}
            calls[position] = calls[position].model_copy(update=learned)
            for later in bypasses(attempts, position, repair):
                calls[later] = calls[later].model_copy(update={"is_bypass": True})
    return calls


def masked_calls(
    moves: Sequence[Step], wanted: Collection[Step], opening: str = ""
) -> list[MaskedCall]:
    """Each as of the moment at which it was made."""
    origins, seen, calls = Origins(), set(), []
    origins.hear(opening)
    for move in moves:
        for text in move.heard:
            origins.hear(text)
        if not (call := move.call):
            continue
        made = call_text(call), move.result and move.result.text
        if move in wanted:
            calls.append(_masked(call, move, origins, made in seen))
        seen.add(made)
        if move.result and not move.failed:  # what an error shows is the tool's own business
            origins.see(tool_name(call.tool), move.result.text)
    return calls


def _masked(call: Call, move: Step, origins: Origins, is_repeat: bool) -> MaskedCall:
    placeholders = Placeholders(origins)
    text = masked_call(call.tool, call.arguments, placeholders)
    gist = gist_of(move.result.text) if move.result and move.failed else None
    return MaskedCall(
        tool=tool_name(call.tool),
        text=text,
        error=gist and _shortened(masked_error(gist, text, placeholders)),
        is_transient=is_transient(gist or ""),
        is_repeat=is_repeat,
    )


def _learned(
    attempts: Sequence[Attempt], calls: Sequence[MaskedCall], position: int, repair: int
) -> dict[str, Any]:
    failed, fixed = attempts[position].call, attempts[repair].call
    if call_text(fixed) != call_text(failed):
        looks_the_same = calls[repair].text == calls[position].text
        return {
            "repair": repair,
            "changed": _changed(failed.arguments, fixed.arguments) if looks_the_same else [],
        }
    preparation = preparation_of(attempts, position, repair)
    if preparation and not calls[position].is_transient:
        return {"repair": preparation, "was_retried": True}
    return {"repair": repair, "is_transient": True}


def _changed(before: Any, after: Any) -> list[str]:
    if not isinstance(before, dict) or not isinstance(after, dict):
        return []
    return [name for name in after if after[name] != before.get(name) and name.isidentifier()]


@lru_cache(_MOST_CACHED)
def _words(text: str) -> frozenset[str]:
    """A fleet's masked calls recur, and advice compares hundreds of them each time."""
    words = _WORD.findall(PLACEHOLDER.sub(" ", text).replace("\\n ", " ").lower())
    return frozenset(filterfalse(str.isdigit, {*words, *".".join(words).split(".")} - {""}))


def _shortened(error: str) -> str:
    return error if len(error) <= _LONGEST_ERROR else f"{error[: _LONGEST_ERROR - 3]}..."
