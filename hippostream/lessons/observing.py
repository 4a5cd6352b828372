"""Reads a finished run into its evidence."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from hippostream.actions.model import Action, Effect
from hippostream.lessons.copying import is_copied
from hippostream.lessons.corrections import mark_corrections
from hippostream.lessons.episodes import episode_of, recovery_from
from hippostream.lessons.evidence import (
    TOPIC_LENGTH,
    Episode,
    Evidence,
    Family,
    JobUsage,
    Shape,
    Summary,
    Telling,
    Use,
    name_topic,
    repaired_topic,
    told_topic,
    topic,
)
from hippostream.lessons.history import Attempt, History
from hippostream.lessons.jobs import job_of
from hippostream.lessons.tables import names_in, tables_in
from hippostream.schemas import Group
from hippostream.schemas.lessons import is_learned
from hippostream.text.keywords import words_beside_codes

_MOST_ERRORS, _MOST_JOBS, _MOST_USES = 64, 128, 6
_MOST_WORDS_OF_A_TASK = 48
_MOST_EARLIER = 12
_STEM = 5
# Every agent knows these, so nobody had to find them out.
_ROUTINE = ("git", "mkdir", "touch", "cp", "mv", "sed", "patch", "ln", "tee")


def evidence_of(
    history: History, told: Mapping[str, int] | None = None, group: Group | None = None
) -> Evidence:
    """`told` has the step at which the run was told each lesson, or as a control was not."""
    mark_corrections(history)
    told = told or {}
    heard = () if group == "control" else tuple(sorted(filter(is_learned, told)))
    heard_of = {lesson_id[:TOPIC_LENGTH] for lesson_id in heard}
    episodes = _episodes(history)
    usages = _usages(history, [each.action for e in episodes.values() for each in e.remedies])
    worked = tuple(name for name, usage in usages.items() if usage.worked)
    words = task_words(history)
    # The last query comes first, as it is the likeliest to have done the task.
    done = [(each.tool, action) for each in reversed(history.attempts) for action in each.done]
    queries = [(tool, action) for tool, action in done if action.language == "sql"]
    tables = tables_in([action for _, action in queries])
    summary = Summary(tuple(episodes), worked, tables, queries[0][0] if queries else "", len(words))
    failures = {
        name: each
        for name, each in episodes.items()
        if name[0] == Family.KIND and each.setback in ("error", "refusal")
    }
    repaired = [repaired_topic(name) for name, each in failures.items() if each.got_past]

    # A run that ended before its first result, as after a retry, says nothing of what most do.
    is_cut_short = history.attempts and not any(each.step.result for each in history.attempts)

    def filed(name: str) -> str:
        return told_topic(name) if name in heard_of else name

    return Evidence(
        person=history.person,
        told=heard,
        episodes={filed(name): each for name, each in episodes.items()},
        usages={filed(name): each for name, each in usages.items()},
        summaries={} if is_cut_short else {topic(Family.RUN, history.scope): summary},
        marks=(*repaired, *(words if usages else ())),
        failures={name: (each.call.tool, len(each.steps)) for name, each in failures.items()},
        tellings={id_: Telling(n, _met_later(history, id_, n)) for id_, n in sorted(told.items())},
        group=group,
    )


def task_words(history: History) -> list[str]:
    """Returns the topics of the task's words. A long task is like no other, and has none."""
    return word_topics(history.scope, history.run.task)


def word_topics(scope: str, text: str) -> list[str]:
    stems = {word.removesuffix("s")[:_STEM] for word in words_beside_codes(text)}
    stems = {stem for stem in stems if not stem.isdigit()}
    is_short = len(stems) <= _MOST_WORDS_OF_A_TASK
    return [topic(Family.WORD, scope, stem) for stem in sorted(stems) if is_short]


def name_topics(history: History, attempt: Attempt, action: Action) -> dict[str, str]:
    """Returns the names of a query's tables and columns, by their topics."""
    return {name_topic(history.scope, attempt.tool, name): name for name in names_in(action)}


def _episodes(history: History) -> dict[str, Episode]:
    episodes: dict[str, Episode] = {}
    for attempt in history.attempts:
        if not attempt.setback or len(episodes) >= _MOST_ERRORS:
            continue
        exact, kind = history.error_topics(attempt)
        if exact in episodes:
            continue
        if exact != kind:
            episodes[exact] = episode_of(history, attempt)
        if first := episodes.get(kind):
            episodes[kind] = first._replace(steps=(*first.steps, *episodes[exact].steps))
        else:
            episodes[kind] = episode_of(history, attempt, attempt.error.slots)
    return episodes


def _usages(history: History, remedies: Sequence[Shape]) -> dict[str, JobUsage]:
    risks = {each.job: each.risk for each in remedies if each.risk}  # some got round a refusal
    uses: defaultdict[str, dict[Use, None]] = defaultdict(dict)
    worked: dict[str, Shape] = {}
    for attempt in history.attempts:
        has_failed = bool(attempt.setback) and not attempt.worked
        for action in [*attempt.done, *([attempt.culprit] if has_failed else [])]:
            if action.effect is Effect.NONE or history.is_own(action):
                continue
            fails = has_failed and action is attempt.culprit
            error = history.error_topics(attempt)[0] if fails else ""
            if action.language == "sql":
                for name in _judged_names(history, attempt, action, fails=fails):
                    uses[name][Use(frozenset(), error)] = None
                continue
            name = history.job_topic(attempt, job_of(action))
            uses[name][Use(history.traits(attempt, action, _MOST_EARLIER), error)] = None
            if not fails and name not in worked and _could_be_a_practice(action):
                worked[name] = history.shape(attempt, action)._replace(
                    risk=risks.get(job_of(action), ""),
                    is_copied=is_copied(history, attempt, action),
                )
    names = [*worked, *(name for name in uses if name not in worked)][:_MOST_JOBS]
    return {name: JobUsage(tuple(uses[name])[:_MOST_USES], worked.get(name)) for name in names}


def _judged_names(history: History, attempt: Attempt, action: Action, *, fails: bool) -> list[str]:
    """A query that works vouches for all its names.

    An error names only the first thing that is wrong, and what the run then did without shows the
    others.
    """
    names = name_topics(history, attempt, action)
    retry = recovery_from(history, attempt).retry if fails else None
    blamed = attempt.blamed if fails else ()
    kept = name_topics(history, *retry) if retry else names
    return [
        its_topic
        for its_topic, name in names.items()
        if not fails or name.casefold() in blamed or its_topic not in kept
    ]


def _could_be_a_practice(action: Action) -> bool:
    if action.language != "shell":
        return action.language == "json" and action.is_harmless
    is_routine = action.verb.partition(" ")[0] in _ROUTINE
    return action.is_harmless and action.effect is not Effect.READS and not is_routine


def _met_later(history: History, lesson_id: str, step: int) -> bool:
    """Whether the run met a lesson's error, or failed at its job, after it was told of it."""
    return any(
        not is_learned(lesson_id)
        or lesson_id[:TOPIC_LENGTH]
        in (*history.error_topics(each), history.job_topic(each, job_of(each.culprit)))
        for each in history.attempts
        if each.setback and each.position >= step
    )
