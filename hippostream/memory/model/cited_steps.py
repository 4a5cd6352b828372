"""Finds the steps of a stored run from which lessons are drawn."""

from collections import defaultdict
from collections.abc import Iterator

from hippostream.actions.model import Action
from hippostream.lessons.episodes import recovery_from
from hippostream.lessons.evidence import Family, topic
from hippostream.lessons.history import Attempt, History
from hippostream.lessons.jobs import job_of
from hippostream.lessons.lesson import lesson_id
from hippostream.lessons.observing import name_topics
from hippostream.lessons.tables import tables_in
from hippostream.memory.model.trajectory import StoredTrajectory


def lessons_by_step(run: StoredTrajectory) -> defaultdict[int, set[str]]:
    """Returns for each step the ids, or the openings of the ids, of the lessons that may cite it.

    A lesson on an error cites the call that got it and the calls that fixed it.
    """
    found: defaultdict[int, set[str]] = defaultdict(set)
    history = run.history
    # The evidence was drawn from whole results, which may name an error that a cut one does not.
    for name, episode in run.read_evidence().episodes.items():
        for position in episode.steps:
            found[position] |= {name, episode.topic} if position == episode.steps[0] else {name}
    for failed in (each for each in history.attempts if each.setback):
        found[failed.position].update(history.error_topics(failed))
    errors = {position: set(topics) for position, topics in found.items()}
    for attempt in history.attempts:
        for action in attempt.done:
            found[attempt.position].update(_practices(history, attempt, action))
        if attempt.setback:
            recovery = recovery_from(history, attempt)
            for fix in filter(None, [recovery.repair, *(each for each, _ in recovery.steps)]):
                found[fix.position] |= errors[attempt.position]
    for position, topics in _failing_names(history).items():
        found[position] |= topics
    return found


def _practices(history: History, attempt: Attempt, action: Action) -> Iterator[str]:
    if action.language != "sql":
        yield history.job_topic(attempt, job_of(action))
        return
    for table in tables_in([action]):
        names = tuple(sorted(map(str.casefold, table.names)))
        yield lesson_id(topic(Family.RUN, history.scope), names)


def _failing_names(history: History) -> dict[int, set[str]]:
    """Returns by a failed query's position the topics of its names with which none has worked."""
    failed = [each for each in history.attempts if each.setback and each.culprit.language == "sql"]
    if not failed:
        return {}
    queries = ((each, a) for each in history.attempts for a in each.done if a.language == "sql")
    known = {name for each in queries for name in name_topics(history, *each)}
    return {e.position: name_topics(history, e, e.culprit).keys() - known for e in failed}
