"""Gives each tenant its turn, in which the LLM reads a few of its latest runs."""

import asyncio
import logging
import random
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from hippostream.bookkeeping.distilling import DistillingLedger
from hippostream.distiller.cases import Comparison, can_teach, case_of
from hippostream.distiller.checks import Dropped, rule_in
from hippostream.errors import HippostreamError
from hippostream.kafka.publisher import Publisher
from hippostream.kafka.records import Outgoing
from hippostream.kafka.results import identity_key
from hippostream.lessons.agreement import Agreement, Policy
from hippostream.lessons.playbook import Playbook
from hippostream.lessons.rules import Written, muting_target
from hippostream.memory import Memory
from hippostream.memory.model.listing import SourceFilter
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.store.store import Store
from hippostream.models.llm import LLM, Message, Meter, PromptFailed, PromptRefused
from hippostream.outages import retry_outages
from hippostream.privacy.events import masked
from hippostream.privacy.redaction import Redactor
from hippostream.schemas import Topics, WrittenLesson, encode
from hippostream.schemas.lessons import EVERY_SCOPE
from hippostream.settings import Settings
from hippostream.telemetry.metrics import DISTILLED

log = logging.getLogger(__name__)

_LISTS = SourceFilter("trajectory", "incorrect"), SourceFilter("trajectory")
_LATEST_RUNS, _RUNS_A_TURN = 100, 5
_MOST_WAITING = 20
_SHORTEST_REPLY = 256


class _CapReached(Exception):
    pass


@dataclass(frozen=True)
class Distiller:
    memory: Memory
    ledger: DistillingLedger
    llm: LLM
    publisher: Publisher
    settings: Settings

    async def run(self) -> None:
        """Nothing that goes wrong here stops the worker, or makes it unready."""
        tenants = await self.memory.read_what_is_left(Store.tenants) or []
        for tenant in random.sample(tenants, len(tenants)):  # so that none always meets the cap
            try:
                async with self.ledger.turn(tenant) as is_ours:
                    if is_ours:
                        await self._take_turn(tenant)
            except _CapReached:
                return
            except HippostreamError as error:
                log.warning("The distiller will try again later: %s", error)
                return
            except Exception:
                log.exception("The distiller failed on the runs of the tenant %r.", tenant)

    async def _take_turn(self, tenant: str) -> None:
        rules = list((await self.memory.read_whole(Store.written, tenant) or {}).values())
        muted, left = await self.memory.read(Store.muted, tenant) or set(), _RUNS_A_TURN
        for run in await self.memory.read(self._unread, tenant) or ():
            standing = [each for each in rules if each.is_a_rule_in(run.scope)]
            waiting = sum(_waits(each) and muting_target(each.id) not in muted for each in standing)
            if not left or waiting >= _MOST_WAITING:
                continue
            if case := await self.memory.read(_case_of, tenant, run):
                left -= 1
                if rule := await self._distill(tenant, case, [each.text for each in standing]):
                    # Redis has it only once a stream worker has read it.
                    rules.append(Written("", rule, scope=run.scope, is_proposal=True))

    async def _unread(self, store: Store, tenant: str) -> list[StoredTrajectory]:
        lists = [await store.heads.listed(tenant, only, None, _LATEST_RUNS) for only in _LISTS]
        latest = sorted({each for its in lists for each in its.positions}, reverse=True)
        unread = await self.ledger.unclaimed(tenant, [each.id for each in latest])
        sources = (await store.heads.sources(tenant, unread)).values()
        runs = [each for each in sources if isinstance(each, StoredTrajectory)]
        return await asyncio.to_thread(lambda: list(filter(can_teach, runs)))

    async def _distill(self, tenant: str, case: Comparison, standing: list[str]) -> str | None:
        """Returns the rule that it has proposed, if any."""
        if not await self.ledger.claim(tenant, case.run.id):
            return None
        try:
            reply = await self._reply(case.prompt)
            rule = await asyncio.to_thread(rule_in, reply, case, standing)
            await self._propose(tenant, case, rule)
        except (HippostreamError, _CapReached):
            await self.ledger.give_back(tenant, case.run.id)
            raise
        except Dropped as reason:
            log.info("The distiller proposes nothing for a run of %r: %s.", tenant, reason)
            DISTILLED.labels(str(reason)).inc()
            return None
        DISTILLED.labels("proposed").inc()
        return rule

    async def _reply(self, prompt: list[Message]) -> str:
        """The most that the call can use is booked first. No token is shorter than a byte."""
        longest, meter = self.settings.token_limit, Meter()
        most = sum(len(message["content"].encode()) for message in prompt) + longest
        day, booked = await self.ledger.book(most)
        try:
            limit = longest - max(booked - self.settings.distill_daily_tokens, 0)
            if limit < min(longest, _SHORTEST_REPLY):
                raise _CapReached
            async with aclosing(self.llm.stream(prompt, limit, meter)) as chunks:
                return "".join([chunk.text async for chunk in chunks])
        except (PromptRefused, PromptFailed):
            raise Dropped("llm_refused") from None
        finally:
            await self.ledger.book(meter.prompt_tokens + meter.completion_tokens - most, day)

    async def _propose(self, tenant: str, case: Comparison, rule: str) -> None:
        """It cites every run that the LLM saw, so that it goes with any of them."""
        ids, scope = [run.id for run in case.shown], case.run.scope
        event = WrittenLesson(tenant=tenant, text=rule, scope=scope, author="llm", source_ids=ids)
        if masked(event, Redactor(self.settings))[1]:
            raise Dropped("private")
        topic, key = Topics(self.settings.namespace).lessons, identity_key(tenant, event.lesson_id)
        await retry_outages(self.publisher.publish, [Outgoing(topic, encode(event), key)])


async def _case_of(store: Store, tenant: str, run: StoredTrajectory) -> Comparison | None:
    if run.scope == EVERY_SCOPE:  # its rule would hold in all the other scopes too
        return None
    playbook = Playbook(store.evidence(tenant), run.scope, Agreement(Policy()), run.id)
    return await case_of(run, playbook, partial(store.heads.sources, tenant))


def _waits(rule: Written) -> bool:
    return rule.is_proposal and not (rule.state or rule.on_trial)
