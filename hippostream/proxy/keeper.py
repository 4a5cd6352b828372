"""Keeps in Redis what any gateway needs, to know a run again and to go on with its transcript."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hippostream.memory import Memory
from hippostream.memory.store.side.runs import Claim
from hippostream.memory.store.side.transcripts import Checkpoint, Node
from hippostream.proxy.apis.api import Reply
from hippostream.proxy.session import Session
from hippostream.proxy.transcript import masked, restored, with_ids
from hippostream.runs.values import bounded

_LIFETIME_S = 24 * 3600
_LONGEST_TEXT = 16_000  # more than a step keeps, and far less than a screenshot


@dataclass(frozen=True)
class Keeper:
    memory: Memory

    async def claim(self, session: Session, link: str) -> Claim | None:
        exact = reply.exact if (reply := session.last_reply) else ""
        return await self.memory.runs.claim(session.tenant, link, session.exact, _LIFETIME_S, exact)

    async def save(self, session: Session, checkpoints: Sequence[str], reply: Reply) -> None:
        """All is written before the person is looked up, and a forgetting before the links are.

        So whichever comes second sees the other.
        """
        runs, tenant, last = self.memory.runs, session.tenant, session.last_reply
        if session.is_a_run:
            await session.find_source_id(self.memory)
        if checkpoints and session.transcript and not await session.is_forgotten(self.memory):
            await self._add_to_transcript(session, checkpoints, reply)
        await runs.link(tenant, session.links, session.run_id, _LIFETIME_S, session.exact)
        if session.data_subject and session.begun_at:
            for mark in filter(None, (last and last.last_marks, reply.id)):
                await runs.beginnings.note(tenant, session.link(mark), session.begun_at)
        if await session.is_forgotten(self.memory):
            await runs.unlink(tenant, [session.run_id], session.links)
            await runs.forget_late(tenant, [session.run_id])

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
        )

    async def _add_to_transcript(
        self, session: Session, names: Sequence[str], reply: Reply
    ) -> None:
        run_id, transcript = session.run_id, with_ids(session.transcript)
        safe = await asyncio.to_thread(masked, transcript, session.entries, self.memory.redactor)
        ids = ["", *(entry.id for entry in transcript)]
        new = {n: entry for n, entry in enumerate(transcript) if entry.kept_for != run_id}
        nodes = {e.id: Node(ids[n], e.steps, _shortened(safe[n])) for n, e in new.items()}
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
        for entry in new.values():
            entry.kept_for = run_id


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _shortened(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value))
    return bounded(value, _LONGEST_TEXT) if isinstance(value, str) else value
