"""Follows each run from request to request: which run it is, its advice, and its record.

Redis holds what gateways must share of a session, so that any of them can take the next request.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from hippostream.advice.advisor import Advisor
from hippostream.memory import Memory
from hippostream.memory.model.utility import group_of
from hippostream.memory.store.side.runs import Given, new_run_id
from hippostream.proxy.apis.api import Reply
from hippostream.proxy.deadline import Deadline, failing_open
from hippostream.proxy.recorder import Recorder
from hippostream.proxy.request import ModelRequest
from hippostream.proxy.session import Session, Sessions
from hippostream.runs.formats import awaits_results
from hippostream.schemas import AdviceRequest
from hippostream.schemas.fields import now_ms
from hippostream.settings import Settings
from hippostream.telemetry.metrics import PROXY_RUNS

_LINK_LIFETIME_S = 24 * 3600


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
    recorder: Recorder
    deadline: Deadline
    settings: Settings
    sessions: Sessions = field(default_factory=Sessions)

    async def begin(self, request: ModelRequest, labels: Labels, until: float) -> Session | None:
        """Gives the request's session with all of its advice, or None if it is no conversation."""
        session = Session(
            tenant=labels.tenant,
            run_id=labels.run_id or new_run_id(),
            data_subject=labels.data_subject or request.data_subject,
            scope=labels.scope or "",
            model=request.model,
            tools=request.tools,
            instructions=request.instructions,
            size=len(request.body),
        )
        earlier = self.sessions.take(_key(session, request, request.given))
        session.messages = [*request.read(request.given, known=earlier.messages if earlier else ())]
        session.reader = earlier.reader if earlier else None
        if not session.fingerprint:
            return None
        reply = session.last_reply
        mark = request.earlier_response or (reply and reply.fingerprint)
        link = session.link(mark) if mark else None
        if not link:
            session.begun_at = now_ms()
        elif earlier and link in earlier.links and labels.run_id in (None, earlier.run_id):
            session.run_id, session.begun_at = earlier.run_id, earlier.begun_at
            session.advice = dict(earlier.advice)
        with failing_open("advice"):
            preparing = partial(self._prepare, request, session, None if labels.run_id else link)
            await self.deadline.wait(preparing, until)
        request.is_sent = True
        return session

    async def end(self, request: ModelRequest, session: Session, reply: Reply | None) -> None:
        """Comes before the caller has the end of the reply, so that it finds the run again."""
        replied = [*request.read(reply.messages, session.messages[-1])] if reply else []
        said = [each.given for each in replied if each.is_recorded]
        messages, size = [*session.messages, *replied], session.size + len(str(said))
        session = replace(session, messages=messages, size=size)
        if request.earlier_response:
            PROXY_RUNS.labels("unseen").inc()
        elif said or session.last_reply:
            self.recorder.record(session, goes_on=awaits_results(said))
        if reply:
            session.links = [session.link(mark) for mark in (session.fingerprint, reply.id) if mark]
            for key in session.links[1:]:
                self.sessions.keep(key, session, with_text=False)
            if not request.earlier_response:
                self.sessions.keep(_key(session, request, request.given + reply.messages), session)
            await self.deadline.wait(partial(self._save, session), self.deadline.from_now())

    async def _prepare(self, request: ModelRequest, session: Session, link: str | None) -> None:
        runs, tenant, fingerprint = self.memory.runs, session.tenant, session.fingerprint
        claim = await runs.claim(tenant, link, fingerprint, _LINK_LIFETIME_S) if link else None
        run = await runs.get(tenant, claim.run_id if claim else session.run_id)
        if request.is_sent:
            return
        if claim:
            session.run_id = new_run_id() if claim.is_branch else claim.run_id
        if run:
            session.advice = {given.fingerprint: given.text for given in run.given}
        if session.data_subject:
            replies = (session.link(each.last_marks) for each in session.messages if each.is_reply)
            latest = session.begun_at or now_ms()
            session.begun_at = await runs.beginnings.of_run(tenant, session.run_id, replies, latest)
            if await session.is_forgotten(self.memory):
                session.advice = {}
                return
        if run and claim and claim.is_branch:
            await self._note_as_begun(session, run.given)
        elif session.data_subject and not run:  # so that a forgetting finds its links
            await self._note_as_begun(session)
        if not self.settings.proxy_watch and not request.earlier_response:
            await self._advise(request, session)

    async def _advise(self, request: ModelRequest, session: Session) -> None:
        last = next(each for each in reversed(session.messages) if each.fingerprint != each.follows)
        if last.fingerprint in session.advice or not request.api.with_advice(last.given, ""):
            return
        run = await session.read_run(await self.advisor.failure_pattern())
        asking = AdviceRequest.model_construct(  # validation would walk through all the messages
            messages=request.given,
            tenant=session.tenant,
            run_id=session.run_id,
            data_subject=session.data_subject,
            scope=session.scope,
            tools=[*session.tools],
        )
        so_far = replace(run, instructions=session.instructions)
        text = (await self.advisor.advise(asking, last.fingerprint, so_far)).advice
        if text and request.is_sent:  # the model has not seen it, so it must not be put back
            await self.memory.runs.drop_at(session.tenant, session.run_id, last.fingerprint)
        elif text:
            session.advice[last.fingerprint] = text

    async def _save(self, session: Session) -> None:
        """Links are written before the person is looked up, and a forgetting before the links are.

        So whichever comes second sees the other.
        """
        runs, tenant, reply = self.memory.runs, session.tenant, session.last_reply
        await runs.link(tenant, session.links, session.run_id, _LINK_LIFETIME_S)
        if reply and session.data_subject and session.begun_at:
            await runs.beginnings.note(tenant, session.link(reply.last_marks), session.begun_at)
        if await session.is_forgotten(self.memory):
            await runs.unlink(tenant, [session.run_id], session.links)
            await runs.forget_late(tenant, [session.run_id])

    async def _note_as_begun(self, session: Session, inherited: Sequence[Given] = ()) -> None:
        """A branch is a run of its own, whose history holds the advice from before it forked."""
        runs, tenant, run_id = self.memory.runs, session.tenant, session.run_id
        share = 0 if self.settings.proxy_watch else self.settings.control_share
        group, ttl_s = group_of(tenant, run_id, share), self.settings.answer_ttl_s
        await runs.begin(tenant, run_id, group, ttl_s, session.data_subject)
        fingerprints = {each.fingerprint for each in session.messages}
        for given in inherited:
            if given.fingerprint in fingerprints:
                await runs.note(tenant, run_id, given, ttl_s)


def _key(session: Session, request: ModelRequest, messages: Sequence[Any]) -> str:
    """It is the same for the request that brings a reply back, and costs little in a long run."""
    api = request.api
    opening = next(filter(None, map(api.marks, messages)), None)
    reply = next(map(api.marks, filter(api.is_reply, reversed(messages))), None)
    return session.link(request.earlier_response or (opening, reply))
