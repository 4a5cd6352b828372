"""The run that is being advised, as far as a lesson may depend on it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from hippostream.lessons.history import Attempt, History, lead_of
from hippostream.lessons.jobs import job_of
from hippostream.privacy.people import Person

P = ParamSpec("P")
T = TypeVar("T")

Answers = dict[tuple[Callable[..., Any], tuple[Hashable, ...]], Any]


def _noted(ask: Callable[Concatenate["Asker", P], T]) -> Callable[Concatenate["Asker", P], T]:
    @wraps(ask)
    def noting(asker: "Asker", /, *args: P.args, **kwargs: P.kwargs) -> T:
        if (question := (ask, args)) not in asker.answers:
            asker.answers[question] = ask(asker, *args, **kwargs)
        answer: T = asker.answers[question]
        return answer

    return noting


@dataclass(frozen=True)
class Asker:
    """It notes what it is asked, so that a lesson can be given again to a run that answers alike.

    That keeps one run's values from another only while lessons look at a run in no other way.
    """

    _history: History
    failed: Attempt | None = None
    """The call whose error is at hand."""
    answers: Answers = field(default_factory=dict, init=False)

    def afresh(self) -> "Asker":
        return Asker(self._history, self.failed)

    def at(self, failed: Attempt) -> "Asker":
        return Asker(self._history, failed)

    def answers_alike(self, answers: Answers) -> bool:
        return all(ask(self, *about) == answer for (ask, about), answer in answers.items())

    @_noted
    def has(self, value: str) -> bool:
        return self._history.has(value)

    @_noted
    def is_surely(self, person: Person) -> bool:
        return self._history.person.is_surely(person)

    @_noted
    def knows_its_tools(self) -> bool:
        return bool(self._history.run.tools)

    @_noted
    def slot(self, number: int) -> str:
        """Gives one of the names in its error, or an empty text."""
        return "".join(self.failed.error.slots[number : number + 1]) if self.failed else ""

    @_noted
    def has_failed_at(self, job: str) -> bool:
        return self.failed is not None and job_of(self.failed.culprit) == job

    @_noted
    def may_have_led(self, lead: str) -> bool:
        """Whether it may have come by its error's name in this way, as by importing it."""
        return not self.failed or lead_of(self._history, self.failed) == lead
