"""Advises runs from a memory, and keeps the record of what each was told."""

import asyncio
import math
import time
from functools import partial

from hippostream.actions.reading import read_run
from hippostream.advice.choosing import Chooser
from hippostream.advice.evidence import Evidence, Policy
from hippostream.advice.failures import recurring_failures
from hippostream.advice.moment import Moment, moment_of
from hippostream.advice.wording import Line, items_of, worded
from hippostream.memory import Memory, Recall
from hippostream.memory.model.utility import group_of
from hippostream.memory.recall.precedents import ScopedPrecedents
from hippostream.memory.recall.scope import Filter, Scope
from hippostream.memory.store.side.runs import Given
from hippostream.memory.store.store import Store
from hippostream.runs.model import Run
from hippostream.runs.tools import tools_in
from hippostream.schemas import Advice, AdviceRequest, Failure
from hippostream.settings import Settings
from hippostream.telemetry.metrics import ADVICE
from hippostream.text.calls.vocabulary import dictionary

_PATTERN_LIFETIME = 2
_MOST_MESSAGES_INLINE = 64


class Advisor:
    def __init__(self, memory: Memory, settings: Settings) -> None:
        self._memory = memory
        self._settings = settings
        self._pattern: str | None = None
        self._pattern_read_at = -math.inf
        dictionary()  # so that no request waits for it

    async def advise(self, request: AdviceRequest, place: str | None = None) -> Advice:
        """`place` is noted with the advice, for a caller that must find it again."""
        tenant, run_id = request.tenant, request.run_id
        group = group_of(tenant, run_id, self._settings.control_share) if run_id else None
        so_far = await self._read(request)
        if not (moment := moment_of(so_far)):
            return Advice(group=group)
        told = list(so_far.advice)
        if run_id and (run := await self._memory.runs.get(tenant, run_id)):
            told += [given.text for given in run.given]
        elif run_id:
            ttl_s = self._settings.answer_ttl_s
            await self._memory.runs.begin(tenant, run_id, group, ttl_s, request.data_subject)
        lines = (
            None
            if group == "control"
            else await self._memory.recall(self._choose, request, moment, told)
        )
        advice = Advice(trigger=moment.trigger, group=group)
        if lines:
            text, items = worded(lines), items_of(lines)
            given = Given(
                trigger=moment.trigger,
                text=text,
                item_ids=[item.id for item in items],
                source_ids=sorted({item.source_id for item in items}),
                step=moment.step,
                place=place,
            )
            if not run_id or await self._note(tenant, run_id, given):
                advice = advice.model_copy(update={"advice": text, "items": items})
        ADVICE.labels(moment.trigger, "given" if advice.advice else "silent").inc()
        return advice

    async def failures(self, tenant: str, tool: str | None, limit: int) -> list[Failure]:
        async def read(store: Store) -> list[Failure]:
            return await recurring_failures(await self._evidence(store, tenant), tool, limit)

        await self._memory.require_whole()
        return await self._memory.read(read) or []

    async def failure_pattern(self) -> str | None:
        """What counts as a failure is what the workers learned as one, unless it is set here."""
        if time.monotonic() - self._pattern_read_at > _PATTERN_LIFETIME:
            settings = await self._memory.bookkeeping.with_workers_intake(self._settings)
            self._pattern, self._pattern_read_at = settings.failure_pattern, time.monotonic()
        return self._pattern

    async def _read(self, request: AdviceRequest) -> Run:
        pattern = await self.failure_pattern()
        read = partial(read_run, request.messages, tools=request.tools, failure_pattern=pattern)
        if len(request.messages) <= _MOST_MESSAGES_INLINE:
            return read()
        return await asyncio.to_thread(read)

    async def _choose(
        self, recall: Recall, request: AdviceRequest, moment: Moment, told: list[str]
    ) -> list[Line]:
        evidence = await self._evidence(recall.store, request.tenant, request)
        return await Chooser(evidence, recall.embedder).lines(
            moment, told, request.max_chars, list(tools_in(request.tools))
        )

    async def _evidence(
        self, store: Store, tenant: str, request: AdviceRequest | None = None
    ) -> Evidence:
        muted, has_verdicts = await asyncio.gather(
            store.muted(tenant), store.verdicts.exist(tenant)
        )
        policy = Policy(
            min_runs=self._settings.advice_min_runs,
            past_refusals=self._settings.advise_past_refusals,
            muted=muted,
            own_run=request.run_id if request else None,
        )
        utilities = partial(store.verdicts.utilities, tenant) if has_verdicts else None
        precedents = store.precedents(tenant)
        if request and request.where:
            scope = Scope(store, tenant, Filter(request.where))
            return Evidence(ScopedPrecedents(precedents, scope), policy, utilities)
        return Evidence(precedents, policy, utilities)

    async def _note(self, tenant: str, run_id: str, given: Given) -> bool:
        """False if a source has gone meanwhile.

        Advice is noted before its sources are read again, and a source goes before the advice
        that cites it is looked for. So whichever comes second sees the other.
        """
        await self._memory.runs.note(tenant, run_id, given, self._settings.answer_ttl_s)
        if not (stands := bool(await self._memory.read(Store.holds_all, tenant, given.source_ids))):
            await self._memory.runs.drop(tenant, run_id, given)
        return stands
