"""Finds the lessons that bear on a run's moment."""

from collections.abc import Iterator

from hippostream.actions.calls import tool_family
from hippostream.actions.model import Action
from hippostream.advice.moment import Moment
from hippostream.lessons.history import Attempt, History
from hippostream.lessons.jobs import job_of
from hippostream.lessons.lesson import Lesson, without_echoes
from hippostream.lessons.observing import name_topics, word_topics
from hippostream.lessons.playbook import Playbook
from hippostream.lessons.start import at_start
from hippostream.lessons.tables import names_in
from hippostream.runs.model import task_of

_MOST_CALLS = 4  # of those that were made at once


async def lessons_for(moment: Moment, history: History, playbook: Playbook) -> list[Lesson]:
    """Returns them best first, and people's rules before all that was learned."""
    rules = await playbook.rules(moment.trigger, moment.steps)
    if moment.trigger == "start":
        return rules + await _at_start(history, playbook)
    match = _before if moment.trigger == "before_call" else _after
    attempts = history.attempts_of(moment.steps)[:_MOST_CALLS]
    learned = [lesson for each in attempts for lesson in await match(each, history, playbook)]
    return rules + without_echoes(learned)


async def _at_start(history: History, playbook: Playbook) -> list[Lesson]:
    run = history.run
    request = task_of(run.said if run.is_at_start else run.said[-1:])
    words = word_topics(history.scope, request)
    lessons = await at_start(playbook, words, has_begun=bool(history.attempts))
    offered = set(map(tool_family, run.tools))
    return without_echoes(e for e in lessons if not offered or tool_family(e.tool) in offered)


async def _after(failed: Attempt, history: History, playbook: Playbook) -> list[Lesson]:
    if not failed.setback:
        return []
    fix = await playbook.at(failed).fix(*dict.fromkeys(history.error_topics(failed)))
    lessons: list[Lesson] = [fix] if fix else []
    if failed.culprit.language == "sql" and failed.setback == "error":
        like = await playbook.like_runs(_words_of(history, failed.culprit))
        lessons += await playbook.tables(like)
    return lessons


async def _before(pending: Attempt, history: History, playbook: Playbook) -> list[Lesson]:
    lessons: list[Lesson] = []
    for action in pending.actions:
        # The run's own results know its state better than other runs do.
        worked = _worked(history, action.language)
        if action.language == "sql":
            known = {name for each in worked for name in name_topics(history, *each)}
            names = name_topics(history, pending, action)
            unknown = {topic: name for topic, name in names.items() if topic not in known}
            lessons += await playbook.failing_names(unknown, _words_of(history, action))
        elif not history.is_own(action):
            job = job_of(action)
            found = await playbook.preconditions(history.job_topic(pending, job))
            traits = history.traits(pending, action) if found else frozenset()
            found = [each for each in found if each.bears_on(traits)]
            alike = [history.traits(*e) for e in worked if job_of(e[1]) == job] if found else []
            lessons += [each for each in found if not any(map(each.bears_on, alike))]
    return lessons


def _worked(history: History, language: str) -> Iterator[tuple[Attempt, Action]]:
    return ((each, a) for each in history.attempts for a in each.done if a.language == language)


def _words_of(history: History, query: Action) -> list[str]:
    """The names that a run has guessed are often words of the tasks that needed the right ones."""
    names = " ".join(names_in(query)).replace("_", " ")
    return word_topics(history.scope, f"{history.run.task} {names}")
