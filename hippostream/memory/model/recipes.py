"""Which texts are embedded for a step and for its state.

A query must be embedded as the stored steps were, so each storage format keeps its recipe.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from hippostream.runs.rendering import Cue, StepRecord
from hippostream.runs.values import as_text
from hippostream.text.excerpts import first_words, last_words, thinned, without_markup
from hippostream.text.tasks import weighted_parts
from hippostream.text.words import normalise

Parts = dict[str, float]
"""Texts with their weights. The weighted sum of their embeddings is one vector."""

# How many words are embedded.
_OF_THE_USER, _OF_A_REPLY, _OF_A_CALL, _OF_A_RESULT = 32, 24, 16, 10
_WHOLE_OF_A_STEP = 36  # words, numbers and signs
# The weights of a state's parts, beside 1 for what the user has just said.
_LAST_REPLY, _LAST_CALL, _LAST_RESULT, _LAST_TOOLS = 0.5, 0.4, 0.4, 0.6
# The weights of a step's parts, beside 1 for its call or for the beginning of its reply.
_THOUGHT, _RESULT, _END_OF_A_REPLY = 0.8, 0.5, 0.6

_CHARACTERS_OF_A_RESULT, _CHARACTERS_OF_A_REPLY = 60, 150


class Halves(NamedTuple):
    state: Parts
    own: Parts


class Recipe(Protocol):
    def problem(self, text: str) -> Parts:
        """For a problem, or any other text that stands for a state by itself."""

    def step(self, text: str) -> Parts:
        """For a step of a solution, or a sentence of a chat."""

    def state(self, cue: Cue) -> Parts:
        """For the state of a step in a run."""

    def turn(self, turn: StepRecord, text: str) -> Parts:
        """For a step of a run that has calls. The text is its error, or else all of it."""


class Excerpts:
    """Embeds a few words of each part of a step. Its keywords find it by all the rest.

    The parts are embedded apart, since they recur where whole steps do not. A call, the
    beginning of its result and the end of a reply also serve for the state of the next step.
    """

    def problem(self, text: str) -> Parts:
        return {without_markup(part): weight for part, weight in weighted_parts(text).items()}

    def step(self, text: str) -> Parts:
        return {thinned(text, _WHOLE_OF_A_STEP): 1}

    def state(self, cue: Cue) -> Parts:
        if not (last := cue.last):
            return self.problem(cue.text)
        tools = " ".join(["after", *cue.tools]) if cue.tools else ""
        parts = _joined(
            (first_words(cue.text, _OF_THE_USER), 1),
            (_call(last), _LAST_CALL),
            (_ending(last), _LAST_RESULT if last.tool else _LAST_REPLY),
            (tools.replace("_", " "), _LAST_TOOLS),
        )
        return parts or self.step(cue.text or last.words)

    def turn(self, turn: StepRecord, text: str) -> Parts:
        if turn.failed and turn.result:
            return self.problem(text)
        words = first_words(turn.words, _OF_A_REPLY)
        if not turn.tool:
            return _joined((words, 1), (_ending(turn), _END_OF_A_REPLY)) or self.step(text)
        parts = _joined((_call(turn), 1), (words, _THOUGHT), (_ending(turn), _RESULT))
        return parts or self.step(text)


@dataclass(frozen=True)
class WholeTexts:
    """The recipe of formats 1 and 2."""

    splits_long_problems: bool

    def problem(self, text: str) -> Parts:
        parts = weighted_parts(text) if self.splits_long_problems else {text: 1}
        return {normalise(part): weight for part, weight in parts.items()}

    def step(self, text: str) -> Parts:
        return {normalise(text): 1}

    def state(self, cue: Cue) -> Parts:
        if not (last := cue.last):
            return self.problem(cue.text)
        result = f"{last.tool}: {(last.result or '')[:_CHARACTERS_OF_A_RESULT]}"
        ending = result if last.tool else last.words[-_CHARACTERS_OF_A_REPLY:]
        return self.problem(" ".join([cue.text, ending, *["after"] * bool(cue.tools), *cue.tools]))

    def turn(self, turn: StepRecord, text: str) -> Parts:
        return self.step(text)


def _call(turn: StepRecord) -> str:
    return first_words(f"{turn.tool} {as_text(turn.arguments)}", _OF_A_CALL) if turn.tool else ""


def _ending(turn: StepRecord) -> str:
    """Gives what a step leaves for the next: how its result begins, or how its reply ends."""
    if turn.tool:
        return first_words(turn.result or "", _OF_A_RESULT)
    return last_words(turn.words, _OF_A_REPLY)


def _joined(*parts: tuple[str, float]) -> Parts:
    weights = defaultdict[str, float](float)
    for text, weight in parts:
        if text:
            weights[text] += weight
    return dict(weights)
