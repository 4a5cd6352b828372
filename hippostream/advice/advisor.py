"""Advises runs from a memory, and keeps the record of what each was told."""

import math
import time
from dataclasses import replace

from hippostream.advice import explaining
from hippostream.advice.following import Follower, Followers
from hippostream.advice.holding import HeldPlaybooks, policy_of
from hippostream.advice.matching import lessons_for
from hippostream.advice.moment import Moment, moment_of
from hippostream.advice.wording import chosen, line_of, new_to, untold, worded
from hippostream.lessons.agreement import Agreement
from hippostream.lessons.asker import Asker
from hippostream.lessons.failures import failure_of
from hippostream.lessons.history import History
from hippostream.lessons.lesson import Lesson
from hippostream.lessons.playbook import Playbook
from hippostream.lessons.source import EvidenceSource
from hippostream.memory import Memory
from hippostream.memory.model.revisions import head_name
from hippostream.memory.model.utility import group_of
from hippostream.memory.recall.eligibility import EligibleSources, Filter
from hippostream.memory.store.side.runs import AdvisedRun, Given
from hippostream.memory.store.store import Store
from hippostream.schemas import Advice, AdviceRequest, Failure, Group
from hippostream.settings import Settings
from hippostream.telemetry.metrics import ADVICE

_PATTERN_LIFETIME = 2


class Advisor:
    def __init__(self, memory: Memory, settings: Settings) -> None:
        self._memory, self._settings = memory, settings
        self._playbooks, self._followers = HeldPlaybooks(memory, settings), Followers()
        self._pattern: str | None = None
        self._pattern_read_at = -math.inf

    async def advise(self, request: AdviceRequest) -> Advice:
        with self._followers.of(request.tenant, request.run_id) as follower:
            return await self.advise_with(follower, request)

    async def advise_with(self, follower: Follower, request: AdviceRequest) -> Advice:
        run = await follower.read(request.messages, request.tools, await self.failure_pattern())
        if not (moment := moment_of(run)):
            why = [explaining.NO_MOMENT] if request.explain else None
            return Advice(group=self._group(request), why=why)
        runs, run_id = self._memory.runs, request.run_id
        noted = await runs.get(request.tenant, run_id) if run_id else None
        history = await follower.history(run, request.scope, request.data_subject)
        return await self.advise_at(moment, history, request, noted)

    async def advise_at(
        self,
        moment: Moment,
        history: History,
        request: AdviceRequest,
        noted: AdvisedRun | None,
        fingerprint: str | None = None,
    ) -> Advice:
        """The proxy has read the run and its notes itself, and names the message to be advised."""
        tenant, run_id, runs = request.tenant, request.run_id, self._memory.runs
        group, run, ttl_s = self._group(request), history.run, self._settings.answer_ttl_s
        told = [*run.advice, *(given.text for given in (noted.given if noted else ()))]
        if run_id and not noted:
            await runs.begin(tenant, run_id, group, ttl_s, request.data_subject)
        read = await self._memory.read(self._lessons, request, history, moment)
        if not read:
            await self._memory.require_whole()
        found, why = read or ([], [explaining.NO_MEMORY])
        unheard = new_to(run, untold(found, moment.trigger, told))
        lessons = chosen(unheard, moment.trigger, request.max_chars)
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
            why[:0] = explaining.why_given(run, moment.trigger, found, told, lessons)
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

    def _group(self, request: AdviceRequest) -> Group | None:
        share = self._settings.control_share
        return group_of(request.tenant, request.run_id, share) if request.run_id else None

    async def _lessons(
        self, store: Store, request: AdviceRequest, history: History, moment: Moment
    ) -> tuple[list[Lesson], list[str]]:
        """Returns those that bear on the moment, and with `explain` why there are no others."""
        tenant, is_in_trial = request.tenant, bool(self._group(request))
        held = await self._playbooks.evidence(store, tenant)
        # A lesson that is held does not say what was left out on the way to it.
        evidence: EvidenceSource = held.source if request.explain else held
        if request.where:
            eligible = EligibleSources(store, tenant, Filter(request.where))
            among = (await eligible.newest("trajectory")).positions
            evidence = replace(store.evidence(tenant), among=among)
        agreement = Agreement(held.holdings.policy, Asker(history))
        playbook = Playbook(evidence, request.scope, agreement, request.run_id, is_in_trial)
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


def _given(lessons: list[Lesson], moment: Moment, fingerprint: str | None) -> Given:
    return Given(
        trigger=moment.trigger,
        text=worded(lessons, moment.trigger),
        item_ids=[each.id for each in lessons],
        source_ids=sorted({source_id for each in lessons for source_id in each.source_ids}),
        step=moment.position,
        fingerprint=fingerprint,
    )
