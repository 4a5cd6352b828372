"""What one run leaves for later runs, and the topics under which that is filed.

These are tuples, which are stored as compact JSON arrays. So a change here changes the format.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import Generic, Literal, NamedTuple, TypeVar

from hippostream.actions.calls import tool_family
from hippostream.actions.model import Effect, Language
from hippostream.privacy.masking import Masked
from hippostream.privacy.people import Person
from hippostream.schemas import Group, Outcome
from hippostream.schemas.fields import digest
from hippostream.schemas.lessons import is_learned

T = TypeVar("T")

TOPIC_LENGTH = 16
SLOT = "\0"
"""With a digit after it, this stands in a fix for one of its error's slots."""

Risk = Literal["", "bypass", "harm"]
Setback = Literal["error", "refusal", "correction", "repetition"]


class Family(StrEnum):
    """A kind of topic. Its letter opens the topic's name, and says what its evidence is."""

    RUN = "a"
    """Every run of the scope, with a `Summary`."""
    COUNT = "b"
    """A side of a trial, whose runs are only counted."""
    CALL = "c"
    """A job, or the name of a table or a column, with a `JobUsage`."""
    WORD = "d"
    """A word of a task, which finds the runs of like tasks."""
    ERROR = "e"
    """A kind of error about certain names, with an `Episode`."""
    KIND = "f"
    """A kind of error about anything, with an `Episode` in which the slots are marked."""


def topic(family: Family, *parts: object) -> str:
    return family + digest(*parts)[: TOPIC_LENGTH - 1]


def job_topic(scope: str, tool: str, job: str) -> str:
    return topic(Family.CALL, scope, tool_family(tool), job)


def name_topic(scope: str, tool: str, name: str) -> str:
    """Returns that of a table or a column."""
    return job_topic(scope, tool, f"name {name.casefold()}")


def told_topic(of: str) -> str:
    """Runs that were told a topic's lesson are filed apart, lest they crowd out its evidence."""
    return topic(Family(of[0]), "told", of)


def repaired_topic(kind: str) -> str:
    return topic(Family.COUNT, "repaired", kind)


def trial_topic(lesson_id: str, group: Group | None, *, met: bool) -> str:
    return topic(Family.COUNT, lesson_id, group, met)


class Trait(NamedTuple):
    """A fact about a call by which runs are compared."""

    kind: Literal["with", "without", "another", "state", "after", "instead", "again"]
    name: str = ""
    value: str = ""


class Shape(NamedTuple):
    """An action with its values masked."""

    tool: str
    language: Language
    effect: Effect
    job: str
    """Its verb, with the target if the verb alone says little, as in `make docs`."""
    pieces: tuple[str | Masked, ...]
    risk: Risk = ""
    is_copied: bool = False
    """A result had this command before the run made it."""

    @property
    def changes_records(self) -> bool:
        """Whether it acts through a tool on something outside the run, such as an order."""
        return self.language == "json" and self.effect not in (Effect.READS, Effect.NONE)

    @property
    def has_arguments(self) -> bool:
        """Whether it is a command that goes on after its job."""
        last = [each.value for each in self.pieces if isinstance(each, Masked)][-1:]
        return self.language == "shell" and not (last and last[0] and self.job.endswith(last[0]))

    def is_named_in(self, text: str) -> bool:
        return all(word in text for word in self.job.split())


class Remedy(NamedTuple):
    """Something that a run did on its way past an error."""

    traits: tuple[Trait, ...]
    """The ways in which another run can be said to have done the same, the most exact last."""
    action: Shape


class Episode(NamedTuple):
    """A run's first meeting with an error, and what became of it."""

    setback: Setback
    topic: str
    """That of the very error, also where the episode is filed under its kind."""
    job_topic: str
    kind: str
    slots: tuple[Masked, ...]
    names: tuple[str, ...]
    """The slots that say what it is about, as against ids and numbers. They are never shown."""
    private_words: tuple[str, ...]
    """Those of the error's wording."""
    call: Shape
    steps: tuple[int, ...]
    """The steps at which the run met it."""
    is_transient: bool = False
    got_past: bool = False
    remedies: tuple[Remedy, ...] = ()
    in_vain: tuple[Trait, ...] = ()
    """What the run did, only to meet the error again."""
    lead: str = ""
    """What stood before the error's name where the run first wrote it, such as `import`."""


class Use(NamedTuple):
    traits: frozenset[Trait]
    error: str = ""
    """The topic of the error that it gave."""


class JobUsage(NamedTuple):
    """A run's calls of one job, in their order."""

    uses: tuple[Use, ...]
    worked: Shape | None = None
    """One that worked, if it could be a practice."""


class Table(NamedTuple):
    names: tuple[str, ...]
    """More than one, if the query does not say to which of them its columns belong."""
    columns: tuple[str, ...]


class Summary(NamedTuple):
    errors: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()
    """The topics of the jobs that could be practices, in the order in which they first worked."""
    tables: tuple[Table, ...] = ()
    """Those of its queries that worked."""
    query_tool: str = ""
    words: int = 0
    """How many words its task has."""

    @property
    def first_error(self) -> tuple[str, ...]:
        """Its topics: that of the very error, if it has one, stands before that of its kind."""
        return self.errors[: 2 if self.errors and self.errors[0][0] == Family.ERROR else 1]


Observation = Episode | JobUsage | Summary | None


class Telling(NamedTuple):
    """A run was told a lesson, or as a control would have been."""

    step: int
    met: bool
    """Whether it then met the lesson's error, or after a rule, any setback."""


class Evidence(NamedTuple):
    person: Person
    told: tuple[str, ...]
    """The ids of the lessons that the run was told."""
    episodes: dict[str, Episode]
    usages: dict[str, JobUsage]
    summaries: dict[str, Summary]
    marks: tuple[str, ...]
    """The topics under which the run is only listed."""
    failures: dict[str, tuple[str, int]]
    """For the topic of each kind of error, its tool and how many calls gave it."""
    tellings: Mapping[str, Telling] = {}
    """By the ids of the lessons."""
    group: Group | None = None

    def tellings_after(self, outcome: Outcome) -> dict[str, Telling]:
        """A rule may be about what no call shows, so it is judged by an outcome that is known."""
        return {
            id_: each
            if outcome == "unknown" or is_learned(id_)
            else each._replace(met=outcome == "incorrect")
            for id_, each in self.tellings.items()
        }

    def trial_topics(self, outcome: Outcome) -> list[str]:
        tellings = self.tellings_after(outcome).items()
        return [trial_topic(id_, self.group, met=each.met) for id_, each in tellings]

    @property
    def subjects(self) -> list[str]:
        """The topics from which a list of all lessons starts."""
        return [*self.episodes, *self.summaries]

    @property
    def observations(self) -> dict[str, Observation]:
        return {**self.episodes, **self.usages, **self.summaries, **dict.fromkeys(self.marks)}


class RunFacts(NamedTuple):
    """What is kept once for a run, and read with each of its observations."""

    person: Person
    told: tuple[str, ...]
    outcome: Outcome


class Row(NamedTuple, Generic[T]):
    source_id: str
    time: int
    run: RunFacts
    seen: T

    @property
    def position(self) -> tuple[int, str]:
        return self.time, self.source_id
