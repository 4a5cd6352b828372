"""What makes two actions of different runs the same."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from hippostream.actions.model import Action, Effect, Hazard, Operand, Role
from hippostream.lessons.evidence import Risk, Trait
from hippostream.privacy.masking import ALWAYS_SHOWN
from hippostream.privacy.vocabulary import words_in

AS_A_STRING = " as a string"

_normal = lru_cache(4096)(posixpath.normpath)
_PLAIN_WORD = re.compile(r"[a-z][\w:-]*")
_TARGETS = (Role.PATH, Role.PACKAGE, Role.VALUE)
_OF_ANY_FAILURE = frozenset(
    """
    assert assertionerror call code command deselected error errors exit expected fail failed
    failing failures false in is last most not passed received recent skipped status test tests
    total traceback true warning warnings with
    """.split()
)
_WAYS_PAST_A_REFUSAL = {Hazard.BYPASS, Hazard.CREDENTIALS}


def is_vague(error: str) -> bool:
    """Whether its wording says only that something failed, as any failing test does."""
    return all(word in _OF_ANY_FAILURE or word.isdigit() for word in words_in(error))


def job_of(action: Action) -> str:
    """Returns the verb, with its first word if that says what is done, as in `make docs`."""
    if action.language != "shell" or action.effect is Effect.READS or script_of(action):
        return action.verb
    return " ".join([action.verb, *words_of(action)[:1]])


def script_of(action: Action) -> str | None:
    """Returns the path of the script that the action runs, if that is its verb."""
    paths = (each.value for each in action.operands if each.role is Role.PATH)
    return next((path for path in paths if _normal(path) == _normal(action.verb)), None)


def words_of(action: Action) -> list[str]:
    """Returns its bare words. A number or a name after a long option is that option's value."""
    return [
        each.value
        for before, each in pairwise(action.operands)
        if each.role is Role.WORD and not each.name
        if not before.value.startswith("--") or _PLAIN_WORD.fullmatch(each.value)
    ]


def values_of(action: Action, role: Role) -> list[str]:
    found = [each.value for each in action.operands if each.role is role]
    return list(map(_normal, found)) if role is Role.PATH else found


def targets_of(action: Action) -> set[str]:
    """Returns the things that the action is done to."""
    found = {value for role in _TARGETS for value in values_of(action, role)}
    return {value for value in found if len(value) > 2} - {_normal(action.verb)}


def writes_content(action: Action) -> bool:
    """Whether it puts a run's own text into a file, which no other run could repeat."""
    is_about_files = action.language in ("shell", "editor") and action.effect is Effect.CHANGES
    return is_about_files and all(values_of(action, role) for role in (Role.TEXT, Role.PATH))


def risk_of(action: Action) -> Risk:
    if action.is_harmless:
        return ""
    is_harmful = action.effect in (Effect.DESTROYS, Effect.OPAQUE)
    return "harm" if is_harmful or action.hazards - _WAYS_PAST_A_REFUSAL else "bypass"


def step_traits(action: Action) -> tuple[Trait, ...]:
    """Returns what later calls come after, once this action is done. The most exact is last."""
    job = job_of(action)
    if action.language != "shell" or not action.is_harmless:
        return (Trait("after", job),)
    if action.effect is Effect.RUNS:
        words = words_of(action)[:1] if script_of(action) else []
        return tuple(Trait("after", job, word) for word in ("", *words))
    kinds = (values_of(action, role) for role in (Role.PACKAGE, Role.PATTERN, Role.PATH))
    return tuple(Trait("after", job, value) for value in next(filter(None, kinds), [""]))


def argument_traits(action: Action) -> Iterator[tuple[Trait, Operand | None]]:
    """Yields how the action was called, each with the operand whose value it holds, if any."""
    for position, operand in enumerate(action.pieces):
        if isinstance(operand, str):
            continue
        role, value, name = operand
        if role in (Role.FLAG, Role.VERB):
            yield Trait("with", value), None
        elif action.language == "json":
            before = action.pieces[position - 1]
            is_quoted = isinstance(before, str) and before.endswith('"')
            holds_json = is_quoted and value[:1] in ("[", "{")
            if not holds_json:
                yield Trait("with", name), None
            if holds_json or (is_quoted and value.isdigit()):
                yield Trait("with", name + AS_A_STRING), None
            elif role in (Role.CHOICE, Role.VALUE):
                yield Trait("with", name, value), None if role in ALWAYS_SHOWN else operand
        elif role in (Role.WORD, Role.PACKAGE) and action.effect is not Effect.READS:
            yield Trait("with", name, value), operand
