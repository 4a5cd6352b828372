"""Advises runs from a memory, and keeps the record of what each was told."""

import asyncio
import math
import time
from dataclasses import replace
from functools import partial

from hippostream.actions.reading import read_run
from hippostream.advice import explaining
from hippostream.advice.matching import lessons_for
from hippostream.advice.moment import Moment, moment_of
from hippostream.advice.wording import chosen, line_of, new_to, worded
from hippostream.lessons.agreement import Agreement, Policy
from hippostream.lessons.failures import failure_of
from hippostream.lessons.history import History
from hippostream.lessons.lesson import Lesson
from hippostream.lessons.playbook import Playbook
from hippostream.memory import Memory
from hippostream.memory.model.revisions import head_name
from hippostream.memory.model.utility import group_of
from hippostream.memory.recall.eligibility import EligibleSources, Filter
from hippostream.memory.store.side.runs import Given
from hippostream.memory.store.store import Store
from hippostream.runs.model import Run
from hippostream.schemas import Advice, AdviceRequest, Failure, Group
from hippostream.settings import Settings
from hippostream.telemetry.metrics import ADVICE

_PATTERN_LIFETIME = 2
_MOST_READ_INLINE = 64  # messages or steps; more are read in a thread


class Advisor:
    def __init__(self, memory: Memory, settings: Settings) -> None:
        self._memory = memory
        self._settings = settings
        self._pattern: str | None = None
        self._pattern_read_at = -math.inf

    async def advise(
        self, request: AdviceRequest, fingerprint: str | None = None, so_far: Run | None = None
    ) -> Advice:
        """The proxy gives the run that it has read, and a fingerprint to note with the advice."""
        tenant, run_id, runs = request.tenant, request.run_id, self._memory.runs
        group = group_of(tenant, run_id, self._settings.control_share) if run_id else None
        so_far = so_far or await self._read(request)
        if not (moment := moment_of(so_far)):
            return Advice(group=group, why=[explaining.NO_MOMENT] if request.explain else None)
        told, ttl_s = list(so_far.advice), self._settings.answer_ttl_s
        noted = await runs.get(tenant, run_id) if run_id else None
        if noted:
            told += [given.text for given in noted.given]
        elif run_id:
            await runs.begin(tenant, run_id, group, ttl_s, request.data_subject)
        read = await self._memory.read_whole(self._lessons, request, so_far, moment, group)
        found, why = read or ([], [explaining.NO_MEMORY])
        lessons = chosen(new_to(so_far, found), moment.trigger, told, request.max_chars)
        advice = Advice(trigger=moment.trigger, group=group)
        if lessons and run_id:
            # The control group's are noted too, so that the two sides of the trial are alike.
            new = {id_ for each in lessons for id_ in each.ids} - set(noted.told if noted else ())
            await runs.note_told(tenant, run_id, dict.fromkeys(new, moment.position), ttl_s)
        if lessons and group != "control":
            given = _given(lessons, moment, fingerprint)
            if not run_id or await self._note(tenant, run_id, given, lessons):
                items = [each.as_item(line_of(each, moment.trigger)) for each in lessons]
                advice = advice.model_copy(update={"advice": given.text, "items": items})
            else:
                why.append(explaining.RETRACTED)
        if request.explain:
            why[:0] = explaining.why_given(so_far, moment.trigger, found, told, lessons)
            why += [explaining.CONTROL] * (group == "control")
            advice = advice.model_copy(update={"why": why})
        ADVICE.labels(moment.trigger, "given" if advice.advice else "silent").inc()
        return advice

    async def failures(self, tenant: str, tool: str | None, limit: int) -> list[Failure]:
        """Returns the kinds of error in all of a tenant's scopes, commonest first."""

        async def read(store: Store) -> list[Failure]:
            evidence = store.evidence(tenant)
            policy = await policy_of(store, tenant, self._settings)
            playbook = Playbook(evidence, "", Agreement(policy))
            counts = await evidence.commonest_failures(tool, limit)
            found = [await failure_of(playbook, topic, count) for topic, count in counts.items()]
            return [failure for failure in found if failure]

        return await self._memory.read_whole(read) or []

    async def failure_pattern(self) -> str | None:
        """What counts as a failure is what the workers learned as one, unless it is set here."""
        if time.monotonic() - self._pattern_read_at > _PATTERN_LIFETIME:
            settings = await self._memory.bookkeeping.with_workers_intake(self._settings)
            self._pattern, self._pattern_read_at = settings.failure_pattern, time.monotonic()
        return self._pattern

    async def _read(self, request: AdviceRequest) -> Run:
        pattern = await self.failure_pattern()
        read = partial(read_run, request.messages, tools=request.tools, failure_pattern=pattern)
        is_short = len(request.messages) <= _MOST_READ_INLINE
        return read() if is_short else await asyncio.to_thread(read)

    async def _lessons(
        self, store: Store, request: AdviceRequest, run: Run, moment: Moment, group: Group | None
    ) -> tuple[list[Lesson], list[str]]:
        """Returns those that bear on the moment, and with `explain` why there are no others."""
        read = partial(History, run, request.scope, request.data_subject)
        history = read() if len(run.steps) <= _MOST_READ_INLINE else await asyncio.to_thread(read)
        evidence = store.evidence(request.tenant)
        if request.where:
            passing = await EligibleSources(store, request.tenant, Filter(request.where)).newest(
                "trajectory"
            )
            evidence = replace(evidence, among=passing.positions)
        agreement = Agreement(await policy_of(store, request.tenant, self._settings), history)
        playbook = Playbook(evidence, request.scope, agreement, request.run_id, bool(group))
        found = await lessons_for(moment, history, playbook)
        if not request.explain:
            return found, []
        return found, await explaining.why_withheld(moment, history, playbook, found)

    async def _note(self, tenant: str, run_id: str, given: Given, lessons: list[Lesson]) -> bool:
        """Returns False if a source has gone meanwhile.

        Advice is noted before its sources are read again, and a source goes before the advice
        that cites it is looked for. So whichever comes second sees the other.
        """
        await self._memory.runs.note(tenant, run_id, given, self._settings.answer_ttl_s)
        # A rule outlives the runs that it cites, if they are only pruned.
        rules = [each for each in lessons if each.kind == "rule"]
        cited = {id_ for each in rules for id_ in (head_name(each.id), *each.source_ids)}
        stands = bool(await self._memory.read(Store.holds_all, tenant, given.cited, cited))
        if not stands:
            await self._memory.runs.drop(tenant, run_id, given)
        return stands


async def policy_of(store: Store, tenant: str, settings: Settings) -> Policy:
    return Policy(
        settings.advice_min_runs,
        settings.advise_past_refusals,
        await store.muted(tenant),
        await store.written(tenant),
        settings.review_lessons,
    )


def _given(lessons: list[Lesson], moment: Moment, fingerprint: str | None) -> Given:
    return Given(
        trigger=moment.trigger,
        text=worded(lessons, moment.trigger),
        item_ids=[each.id for each in lessons],
        source_ids=sorted({source_id for each in lessons for source_id in each.source_ids}),
        step=moment.position,
        fingerprint=fingerprint,
    )
