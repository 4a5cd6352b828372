"""The playbook as people see it: its lessons, one of them in full, and a rule's preview."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import get_args

from pydantic import BaseModel

from hippostream.advice.holding import policy_of
from hippostream.advice.moment import moments_of
from hippostream.errors import Refusal
from hippostream.lessons.agreement import Agreement
from hippostream.lessons.evidence import TOPIC_LENGTH, Episode, trial_topic
from hippostream.lessons.listing import Entry, entry_of, list_lessons
from hippostream.lessons.playbook import Playbook
from hippostream.lessons.rules import Searchable, Written
from hippostream.memory.model.listing import SourceFilter
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.store.store import Store
from hippostream.runs.values import bounded
from hippostream.schemas import Outcome, Trigger, When, WrittenLesson
from hippostream.schemas.inputs import MAX_PAGE_SIZE
from hippostream.schemas.lessons import LessonState, is_learned
from hippostream.settings import Settings

_MOST_SHOWN, _STEPS_SHOWN, _LONGEST_STEP = 20, 3, 600
_PREVIEWED_RUNS, _PREVIEWED_PAGES = 200, 5


class LessonPage(BaseModel):
    lessons: list[Entry] = []
    next: str | None = None


class SupportingRun(BaseModel):
    source_id: str
    outcome: Outcome
    steps: list[str]
    """Where it met the lesson's error, if it has one, and the step that got past it."""


class ToldRun(BaseModel):
    source_id: str
    outcome: Outcome
    step: int
    """How many of its steps came before it was told."""
    met: bool
    """Whether it then met the lesson's error, or after a rule, whether it went wrong."""
    next: list[str]


class LessonReport(Entry):
    evidence: list[SupportingRun]
    told: list[ToldRun]


class Firing(BaseModel):
    source_id: str
    step: int
    """How many of the run's steps came before it."""
    trigger: Trigger
    text: str
    """The request, or the step that the rule meets."""


class Preview(BaseModel):
    runs: int = 0
    """The latest runs in the rule's scope, which were read."""
    fired: int = 0
    """How many of them would have been told the rule."""
    firings: list[Firing] = []
    """The latest of those."""


async def all_lessons(
    store: Store, settings: Settings, tenant: str, scope: str | None
) -> list[Entry]:
    """With no asking run, a lesson holds only what different people's runs agree on."""
    agreement = Agreement(await policy_of(store, tenant, settings))
    by_scope = await list_lessons(store.evidence(tenant), agreement, scope)
    entries = (entry for its in by_scope.values() for entry in its)
    return sorted(entries, key=lambda entry: entry.kind != "rule")


def page_of(
    entries: Sequence[Entry], state: LessonState | None, limit: int, cursor: str | None
) -> LessonPage:
    if not 1 <= limit <= MAX_PAGE_SIZE or state not in (None, *get_args(LessonState)):
        raise ValueError(f"limit must be from 1 to {MAX_PAGE_SIZE}, and state that of a lesson")
    if cursor and not (cursor.isdecimal() and len(cursor) < 10):
        raise Refusal("invalid_request", "the cursor must be the `next` of a page")
    kept, start = [each for each in entries if state in (None, each.state)], int(cursor or 0)
    end = start + limit
    return LessonPage(lessons=kept[start:end], next=str(end) if end < len(kept) else None)


async def scope_of(store: Store, tenant: str, lesson_id: str) -> str | None:
    """Returns that of a learned lesson, while any run has its topic."""
    topic = lesson_id[:TOPIC_LENGTH]
    listed = await store.evidence(tenant).listed([topic], 1)
    runs = await _runs(store, tenant, [source_id for _, source_id in listed[topic].latest])
    return runs[0].scope if runs else None


async def lesson_report(
    store: Store, settings: Settings, tenant: str, lesson_id: str
) -> LessonReport | None:
    scope = await scope_of(store, tenant, lesson_id) if is_learned(lesson_id) else None
    agreement = Agreement(await policy_of(store, tenant, settings))
    entry = await entry_of(Playbook(store.evidence(tenant), scope or "", agreement), lesson_id)
    if not entry:
        return None
    topics = [trial_topic(lesson_id, g, met=m) for g in ("memory", None) for m in (False, True)]
    listed = await store.evidence(tenant).listed(topics, _MOST_SHOWN)
    latest = sorted((run for each in listed.values() for run in each.latest), reverse=True)
    told = await _runs(store, tenant, [source_id for _, source_id in latest[:_MOST_SHOWN]])
    supporting = await _runs(store, tenant, entry.source_ids[:_MOST_SHOWN])
    return LessonReport(
        **dict(entry),
        evidence=[_supporting(run, lesson_id) for run in supporting],
        told=[each for run in told for each in _told(run, lesson_id)],
    )


async def preview(store: Store, rule: WrittenLesson) -> Preview:
    """It reads the runs as they are stored, in which long calls and results are cut."""
    written = Written("rule", rule.text or "", scope=rule.scope or "", when=rule.when or When())
    runs: list[StoredTrajectory] = []
    only, below = SourceFilter(kind="trajectory"), None
    for _ in range(_PREVIEWED_PAGES):
        positions, below = await store.heads.listed(rule.tenant, only, below, _PREVIEWED_RUNS)
        page = await _runs(store, rule.tenant, [each.id for each in positions])
        runs += [run for run in page if run.from_messages and written.is_a_rule_in(run.scope)]
        if not below or len(runs) >= _PREVIEWED_RUNS:
            break
    del runs[_PREVIEWED_RUNS:]
    firsts = (next(_firings(written, run), None) for run in runs)
    fired = await asyncio.to_thread(lambda: [each for each in firsts if each])
    return Preview(runs=len(runs), fired=len(fired), firings=fired[:_MOST_SHOWN])


async def _runs(store: Store, tenant: str, source_ids: Sequence[str]) -> list[StoredTrajectory]:
    sources = await store.heads.sources(tenant, source_ids)
    return [run for id_ in source_ids if isinstance(run := sources.get(id_), StoredTrajectory)]


def _supporting(run: StoredTrajectory, lesson_id: str) -> SupportingRun:
    episode = run.read_evidence().observations.get(lesson_id[:TOPIC_LENGTH])
    met = episode.steps[:1] if isinstance(episode, Episode) else ()
    positions = [
        n for first in met for n in (first, run.read_repairs().get(first)) if n is not None
    ]
    steps = [bounded(run.steps[n], _LONGEST_STEP) for n in positions]
    return SupportingRun(source_id=run.id, outcome=run.outcome, steps=steps)


def _told(run: StoredTrajectory, lesson_id: str) -> Iterator[ToldRun]:
    if telling := run.read_evidence().tellings_after(run.outcome).get(lesson_id):
        step, met = telling
        following = [bounded(text, _LONGEST_STEP) for text in run.steps[step:][:_STEPS_SHOWN]]
        yield ToldRun(source_id=run.id, outcome=run.outcome, step=step, met=met, next=following)


def _firings(rule: Written, run: StoredTrajectory) -> Iterator[Firing]:
    if rule.trigger == "start":
        text = bounded(run.problem, _LONGEST_STEP)
        yield Firing(source_id=run.id, step=0, trigger="start", text=text)
        return
    for position, step in enumerate(run.run.steps):
        # A rule is about one step, so that is read as a run of its own, and only if it fits.
        if Searchable(step).meets(rule.when):
            for _, (trigger, after, _), _ in moments_of(replace(run.run, steps=[step])):
                if trigger == rule.trigger:
                    text = bounded(run.steps[position], _LONGEST_STEP)
                    yield Firing(
                        source_id=run.id, step=position + after, trigger=trigger, text=text
                    )
