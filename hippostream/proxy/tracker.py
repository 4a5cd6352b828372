"""Follows each run from request to request: which run it is, its advice, and its record.

Redis holds what gateways must share of a session, so that any of them can take the next request.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

from hippostream.advice.advisor import Advisor
from hippostream.errors import Outage
from hippostream.memory import Memory
from hippostream.memory.store.side.runs import AdvisedRun, Claim, Given, new_run_id
from hippostream.proxy.apis import APIS
from hippostream.proxy.apis.api import Api, Reply
from hippostream.proxy.deadline import Deadline
from hippostream.proxy.keeper import Keeper
from hippostream.proxy.request import ModelRequest, parse, read_reply
from hippostream.proxy.session import Session, Sessions, response_link
from hippostream.proxy.skips import Skips
from hippostream.schemas import AdviceRequest
from hippostream.schemas.fields import now_ms
from hippostream.schemas.inputs import RunUsage
from hippostream.settings import Settings
from hippostream.telemetry.metrics import PROXY_RUNS


class Labels(NamedTuple):
    """What the caller says of a request, beside its body."""

    tenant: str
    run_id: str | None
    data_subject: str | None
    scope: str | None


@dataclass(frozen=True)
class Tracker:
    memory: Memory
    advisor: Advisor
    keeper: Keeper
    deadline: Deadline
    skips: Skips
    settings: Settings
    sessions: Sessions = field(default_factory=Sessions)

    async def begin(
        self, request: ModelRequest, labels: Labels, until: float, only_counts: bool
    ) -> Session | None:
        """Gives the request's session with all of its advice, or None if it is no conversation."""
        session = Session(
            tenant=labels.tenant,
            run_id=labels.run_id or new_run_id(),
            data_subject=labels.data_subject or request.data_subject,
            scope=labels.scope or "",
            model=request.model,
            is_named=bool(labels.run_id),
            tools=request.tools,
            size=len(request.body),
        )
        earlier = self.sessions.get(key := _key(session, request))
        session.read(request, earlier)
        if not session.fingerprint:
            return None
        session.is_aside = only_counts or request.is_aside(session.messages)
        reply = session.last_reply
        link = session.link(reply.fingerprint) if reply else None
        link = key if request.earlier_response else link
        if not link:
            session.begun_at = now_ms()
            session.usage = RunUsage(prompt_tokens=0, completion_tokens=0)
        elif earlier and link in earlier.links and labels.run_id in (None, earlier.run_id):
            session.go_on_from(earlier, request)
        if earlier and not session.is_aside:  # only the first to go on gets the text
            session.follower, earlier.follower = earlier.follower, None
            self.sessions.drop_text(key)
        with self.skips.failing_open("advice"):
            await self.deadline.wait(self._prepare(request, session, link), session.tenant, until)
        request.is_sent = True
        return session

    async def withdraw(self, session: Session, numbers: Sequence[int]) -> None:
        """The model has not seen the advice in these messages, so it must not be put back."""
        for fingerprint in (session.messages[number].fingerprint for number in numbers):
            session.advice.pop(fingerprint, None)
            dropping = self.memory.runs.withdraw(session.tenant, session.run_id, fingerprint)
            with self.skips.failing_open("advice"):
                await self.deadline.wait(dropping, session.tenant)

    async def end(self, request: ModelRequest, session: Session, reply: Reply) -> None:
        """Comes before the caller has the end of the reply, so that it finds the run again."""
        if not session.is_identified.is_set():  # a late answer still keeps the run in one piece
            with suppress(Outage):
                await self.deadline.wait(session.is_identified.wait(), session.tenant)
        api, asked, session = request.api, session, self._replied(session, reply, request.api)
        if request.earlier_response and not session.is_a_run and reply.is_whole:
            PROXY_RUNS.labels("unseen").inc()
            self.skips.count("request", "history_upstream")
        if not reply.is_whole and not reply.is_background:
            await self.deadline.wait(self.keeper.record(asked, session, (), reply), session.tenant)
            return
        ids = api.history_names(request.fields, reply)
        upstream = [response_link(session.tenant, each) for each in ids]
        session.links = [*upstream]
        if upstream and reply.is_whole:
            self.sessions.keep(upstream[0], session)
        if not request.earlier_response and reply.is_whole:
            session.links.append(session.link(session.fingerprint))
            self.sessions.keep(_key(session, request, reply.messages), session)
        checkpoints = (
            [*upstream, *session.checkpoints] if session.is_named and reply.is_whole else upstream
        )
        saving = self.keeper.save(asked, session, checkpoints, reply)
        await self.deadline.wait(saving, session.tenant)

    async def end_in_background(self, tenant: str, reply: Reply) -> None:
        """Takes a reply that a caller has fetched, which is new only if it was being waited for."""

        async def end() -> None:
            if asked := await self.keeper.waiting_for(tenant, response_link(tenant, reply.id)):
                session = self._replied(asked, reply, APIS["responses"])
                await self.keeper.save(asked, session, session.links, reply)

        if reply.is_whole:
            await self.deadline.wait(end(), tenant)

    def _replied(self, session: Session, reply: Reply, api: Api) -> Session:
        """Gives the session with its reply."""
        given = reply.messages if reply.is_whole else []
        first_reply = (m.exact for m in session.messages if m.is_reply)
        part = session.part or (next(first_reply, session.exact) if session.is_named else "")
        replied = [*read_reply(api, given, session.messages[-1] if session.messages else None)]
        entries = [each.entry for each in replied if each.entry]
        session = replace(
            session,
            messages=[*session.messages, *replied],
            transcript=[*session.transcript, *entries],
            size=session.size + len(str(given)),
            part=part,
        )
        if reply.is_whole:
            session.usage = session.usage and reply.usage and session.usage + reply.usage
        return session

    async def _prepare(self, request: ModelRequest, session: Session, link: str | None) -> None:
        try:
            claim = await self._identify(request, session, link)
            holder = claim.run_id if claim else session.run_id
            run = await self.memory.runs.get(session.tenant, holder)
            session.advice = {given.fingerprint: given.text for given in run.given} if run else {}
            if session.data_subject and not session.is_aside:
                await self._find_beginning(request, session)
        finally:
            session.is_identified.set()
        if session.is_aside:
            if link and (ended := await self.keeper.before_a_summary(session, request, link)):
                await self._record_its_end(request, ended)
            if link and session.is_named and session.advice and not session.has_past:
                await self.keeper.find_past(session, request)  # which knows where the advice was
            return
        if await session.is_forgotten(self.memory):
            session.advice, session.was_forgotten = {}, True
            return
        session.told = run.told if run else {}
        if run and claim and claim.is_branch:
            session.told = None
            await self._note_as_begun(session, run.given)
        elif session.data_subject and not run:  # so that a forgetting finds its links
            await self._note_as_begun(session)
        if not self.settings.proxy_watch and not request.is_sent:
            await self._advise(request, session, None if claim and claim.is_branch else run)

    async def _record_its_end(self, request: ModelRequest, session: Session) -> None:
        if session.data_subject:
            await self._find_beginning(request, session)
        if not await session.is_forgotten(self.memory):
            await self.keeper.recorder.record(session, session)

    async def _identify(
        self, request: ModelRequest, session: Session, link: str | None
    ) -> Claim | None:
        """Finds the run, and the part of its transcript that the request does not bring."""
        runs, tenant, claim = self.memory.runs, session.tenant, None
        if not link or (session.is_named and session.is_aside):
            return None
        if session.is_aside:
            return Claim(run_id, False) if (run_id := await runs.linked(tenant, link)) else None
        if not session.is_named:
            claim = await self.keeper.claim(session, link)
        holder = claim.run_id if claim else session.run_id
        if not session.has_past and (session.is_named or request.earlier_response):
            checkpoints = [link] if request.earlier_response else session.checkpoints
            if past := await runs.transcripts.up_to(tenant, holder, checkpoints):
                session.go_on_at(past, holder, request)
            if not session.has_past:  # so it must not replace what the run has had
                return None
        if session.is_named:
            await session.part_from_its_like(self.memory)
        if claim and (claim.is_branch or holder != session.run_id):
            session.run_id, session.advice = new_run_id() if claim.is_branch else holder, {}
        return claim

    async def _find_beginning(self, request: ModelRequest, session: Session) -> None:
        def marks() -> Iterator[object]:
            yield from (each.last_marks for each in session.messages if each.is_reply)
            yield from filter(None, [request.earlier_response])

        session.begun_at = await self.memory.runs.beginnings.of_run(
            session.tenant, session.run_id, map(session.link, marks()), session.begun_at or now_ms()
        )

    async def _advise(
        self, request: ModelRequest, session: Session, noted: AdvisedRun | None
    ) -> None:
        last = next((each for each in reversed(session.messages) if each.has_marks), None)
        api, reply = request.api, session.last_reply
        if not last or last.fingerprint in session.advice or not api.with_advice(last.given, ""):
            return
        if reply and api.is_made_by_a_program(reply.given):  # which would have to parse our advice
            return
        if not (moment := await session.moment(await self.advisor.failure_pattern())):
            return
        session.told = None
        asking = AdviceRequest.model_construct(
            messages=[],
            tenant=session.tenant,
            run_id=session.run_id,
            data_subject=session.data_subject,
            scope=session.scope,
        )
        noted = noted or await self.memory.runs.get(session.tenant, session.run_id)
        text = (await self.advisor.advise_at(*moment, asking, noted, last.fingerprint)).advice
        if text and request.is_sent:  # the model has not seen it, so it must not be put back
            await self.memory.runs.withdraw(session.tenant, session.run_id, last.fingerprint)
        elif text:
            session.advice[last.fingerprint] = text

    async def _note_as_begun(self, session: Session, inherited: Sequence[Given] = ()) -> None:
        """A branch is a run of its own, whose history holds the advice from before it forked."""
        runs, tenant, run_id = self.memory.runs, session.tenant, session.run_id
        group, ttl_s = session.group(self.settings), self.settings.answer_ttl_s
        await runs.begin(tenant, run_id, group, ttl_s, session.data_subject)
        fingerprints = {each.fingerprint for each in session.messages}
        for given in inherited:
            if given.fingerprint in fingerprints:
                told = dict.fromkeys(given.item_ids, given.step)
                await runs.note_told(tenant, run_id, told, ttl_s)
                await runs.note(tenant, run_id, given, ttl_s)


def _key(session: Session, request: ModelRequest, replied: Sequence[Any] = ()) -> str:
    """It is the same for the request that brings a reply back, and costs little in a long run."""
    if request.earlier_response:
        return response_link(session.tenant, request.earlier_response)
    api, raw = request.api, request.raw_messages
    opening = next(filter(None, map(api.marks, chain(map(parse, raw), replied))), None)
    latest = chain(reversed(replied), map(parse, reversed(raw)))
    return session.link((opening, next(map(api.marks, filter(api.is_reply, latest)), None)))
