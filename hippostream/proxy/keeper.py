"""Keeps in Redis what any gateway needs, to know a run again and to go on with its transcript."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hippostream.memory import Memory
from hippostream.memory.store.side.runs import Claim
from hippostream.memory.store.side.transcripts import Checkpoint, Node
from hippostream.proxy.apis.api import Json, Reply
from hippostream.proxy.recorder import Recorder
from hippostream.proxy.request import ModelRequest
from hippostream.proxy.session import Session
from hippostream.proxy.transcript import (
    LONGEST_TEXT,
    TranscriptEntry,
    restored,
    shortened,
    with_ids,
)

_LIFETIME_S = 24 * 3600


@dataclass(frozen=True)
class Keeper:
    memory: Memory
    recorder: Recorder

    async def claim(self, session: Session, link: str, looks: bool = False) -> Claim | None:
        exact = reply.exact if (reply := session.last_reply) else ""
        return await self.memory.runs.claim(
            session.tenant, link, session.exact, _LIFETIME_S, exact, looks
        )

    async def save(
        self, asked: Session, session: Session, checkpoints: Sequence[str], reply: Reply
    ) -> None:
        """All is written before the person is looked up, and a forgetting before the links are.

        So whichever comes second sees the other. `session` is `asked` with its reply.
        """
        runs, tenant, last = self.memory.runs, session.tenant, session.last_reply
        recording = asyncio.create_task(self.record(asked, session, checkpoints, reply))
        try:
            await runs.link(tenant, session.links, session.run_id, _LIFETIME_S, session.exact)
            if session.data_subject and session.begun_at:
                for mark in filter(None, (last and last.last_marks, reply.id)):
                    await runs.beginnings.note(tenant, session.link(mark), session.begun_at)
        finally:
            await recording
        if await session.is_forgotten(self.memory):
            await runs.unlink(tenant, [session.run_id], session.links)
            await runs.forget_late(tenant, [session.run_id])
            if not session.was_forgotten:
                await runs.unpublished.drop_if(
                    tenant,
                    lambda p: (
                        p.begun_at == session.begun_at and p.data_subject == session.data_subject
                    ),
                )

    async def record(
        self, asked: Session, session: Session, checkpoints: Sequence[str], reply: Reply
    ) -> None:
        """The transcript is kept as well, if there are checkpoints."""
        if session.was_forgotten:
            return
        kept = with_ids(session.transcript) if checkpoints else []
        unkept = [each for each in kept if each.kept_for != session.run_id]
        if (safe := await self.recorder.record(asked, session, unkept)) and kept:
            new = safe.said if safe.is_rewritten else {each: safe.said[each] for each in unkept}
            await self._add_to_transcript(session, new, checkpoints, reply)

    async def find_past(self, named: Session, request: ModelRequest) -> None:
        transcripts = self.memory.runs.transcripts
        if past := await transcripts.up_to(named.tenant, named.run_id, named.checkpoints):
            named.go_on_at(past, named.run_id, request)

    async def before_a_summary(
        self, aside: Session, request: ModelRequest, link: str
    ) -> Session | None:
        """Gives the session of a run's last results, which only the request for its summary brings.

        The run is left as it is in Redis, since its agent may yet go on without the summary.
        """
        messages = request.before_a_summary(aside.messages)
        session = replace(aside, messages=messages, model=None, has_past=False)
        if not any(each.entry for each in messages[session.answered :]):
            return None
        session.transcript = session.entries
        if not session.is_named:
            if not (claim := await self.claim(session, link, looks=True)) or claim.is_branch:
                return None
            session.run_id = claim.run_id
        if session.is_named or request.earlier_response:
            names = [link] if request.earlier_response else session.checkpoints
            past = await self.memory.runs.transcripts.up_to(session.tenant, session.run_id, names)
            if past and past.is_latest:
                session.go_on_at(past, session.run_id, request)
                session.model = past.checkpoint.model
                await session.part_from_its_like(self.memory)
            return session if session.has_past else None
        return session

    async def waiting_for(self, tenant: str, link: str) -> Session | None:
        """Gives the session of a request whose reply was being made in the background."""
        runs = self.memory.runs
        run_id = await runs.linked(tenant, link)
        past = await runs.transcripts.up_to(tenant, run_id, [link]) if run_id else None
        if (
            not run_id
            or not past
            or not past.is_latest
            or not (checkpoint := past.checkpoint).waits_as
        ):
            return None
        [begun_at] = await runs.beginnings.get(tenant, [run_id])
        return Session(
            tenant=tenant,
            run_id=run_id,
            data_subject=checkpoint.data_subject,
            scope=checkpoint.scope,
            model=checkpoint.model,
            part=checkpoint.part,
            begun_at=begun_at or 0,
            links=checkpoint.waits_as,
            transcript=restored(past, run_id),
            tools=checkpoint.tools,
            has_past=True,
        )

    async def _add_to_transcript(
        self,
        session: Session,
        new: Mapping[TranscriptEntry, Json],
        names: Sequence[str],
        reply: Reply,
    ) -> None:
        run_id, ids = session.run_id, ["", *(entry.id for entry in session.transcript)]
        nodes = {
            entry.id: Node(before, entry.steps, shortened(new[entry], LONGEST_TEXT), entry.seen_as)
            for before, entry in zip(ids, session.transcript, strict=False)
            if entry in new
        }
        checkpoint = Checkpoint(
            last=ids[-1],
            part=session.part,
            scope=session.scope,
            data_subject=session.data_subject,
            model=session.model,
        )
        if not reply.is_whole:
            checkpoint.waits_as, checkpoint.tools = (
                [*names],
                self.memory.redactor.value(session.tools, Counter()),
            )
        await self.memory.runs.transcripts.add(
            session.tenant, run_id, nodes, checkpoint, names, _LIFETIME_S
        )
        for entry in new:
            entry.kept_for = run_id
