"""Finds the calls that a user has answered by asking for another way."""

import re
from collections.abc import Sequence
from dataclasses import replace

from hippostream.actions.model import Action, Effect, Role
from hippostream.lessons.history import Attempt, History
from hippostream.lessons.jobs import targets_of
from hippostream.privacy.vocabulary import name_words, words_in
from hippostream.text.keywords import SMALL_WORDS

_OBJECTION = re.compile(
    r"\b(?:no|nope|not|don.?t|never|instead|redo|rather|wrong|stop|we use|always|^(?:please )?use"
    r"|should(?!.*\b(?:also|too|as well)\b))\b",
    re.IGNORECASE,
)
_WITH_A_REFUSAL = re.compile(r"\buser (?:said|provided[\w ]*):\s*(.*)", re.DOTALL)
_LONGEST_OBJECTION = 400
_NEAR = 4  # calls before and after what the user said


def mark_corrections(history: History) -> None:
    """Such a call has not worked, whatever its result says."""
    for position, step in enumerate(history.run.steps):
        said = " ".join([*_said_in_refusing(history, position - 1), *step.heard])
        if len(said) > _LONGEST_OBJECTION or not _OBJECTION.search(said):
            continue
        before = [each for each in history.attempts if each.position < position][-_NEAR:]
        after = [each for each in history.attempts if each.position >= position][:_NEAR]
        for attempt in before:
            could_be = attempt.worked or attempt.setback == "refusal"
            if could_be and (action := _corrected(attempt, said, after)):
                marked = replace(
                    attempt, setback="correction", known_culprit=action, objection=said
                )
                history.attempts[history.attempts.index(attempt)] = marked


def is_asked_for(action: Action, in_place_of: Action, said: str) -> bool:
    """Whether the words name something in the action that the other one lacks."""
    new = _own_words(action) - _own_words(in_place_of) - SMALL_WORDS
    return not new.isdisjoint(words_in(said))


def _said_in_refusing(history: History, position: int) -> list[str]:
    """A harness puts into a refused call's result what the user typed in refusing it."""
    step = history.run.steps[max(position, 0)]
    refusal = step.result_text if step.outcome == "refused" else ""
    return _WITH_A_REFUSAL.findall(refusal)


def _corrected(attempt: Attempt, said: str, after: Sequence[Attempt]) -> Action | None:
    later = [action for each in after for action in each.done]
    for action in attempt.actions:
        if action.effect not in (Effect.NONE, Effect.READS) and any(
            _redoes(other, action, said) and is_asked_for(other, action, said) for other in later
        ):
            return action
    return None


def _redoes(later: Action, action: Action, said: str) -> bool:
    if (later.language, later.effect) != (action.language, action.effect):
        return False
    if action.language == "json":  # a customer's further wish about the same thing is no correction
        return bool(targets_of(action)) and targets_of(action) == targets_of(later)
    is_named = action.verb in said and not targets_of(later)
    return is_named or targets_of(action) <= targets_of(later)


def _own_words(action: Action) -> set[str]:
    names = [each.value for each in action.operands if each.role in (Role.VERB, Role.FLAG)]
    return {word for name in (action.verb, *names) for word in name_words(name) if len(word) > 1}
