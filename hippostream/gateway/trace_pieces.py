"""Publishes of a trace's run only the messages that the log does not have.

A late span may change any message. The run then goes on from the last piece before the change.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from hippostream.client import Client
from hippostream.memory.store.side.bookmarks import Bookmark
from hippostream.memory.store.side.runs import AdvisedRun
from hippostream.memory.store.side.spans import Buffer
from hippostream.privacy.redaction import Redactor
from hippostream.proxy.outbox import if_redis_answers
from hippostream.proxy.pieces import PieceMaker, fitted_tools
from hippostream.runs.model import Run
from hippostream.runs.own_advice import CLOSING, OPENING
from hippostream.runs.parts import Heard
from hippostream.runs.values import Fields
from hippostream.runs.writing import message_of, messages_of
from hippostream.schemas.fields import digest

_FEW_STEPS = 16  # so short a run is stored at once, as its trace need not tell when it has ended


@dataclass(frozen=True)
class TracedRun:
    tenant: str
    trace: str
    buffer: Buffer
    run: Run
    data_subject: str | None
    metadata: Fields


class Grown(NamedTuple):
    maker: PieceMaker
    name: str
    """That of the maker's bookmark, which is written once Kafka has the pieces."""


async def pieces_of(client: Client, traced: TracedRun) -> Grown:
    memory, run = await client.memory(), (traced.tenant, traced.trace)
    messages, advice, names = await asyncio.to_thread(_written, traced, memory.redactor)
    found, noted = await memory.runs.bookmarks.first_of(*run, names), await memory.runs.get(*run)
    new, bookmark = found or (len(names), Bookmark(traced.buffer.begun_at))
    hashes = {digest(each)[:12]: each for each in advice}
    said = [
        *messages[len(messages) - new :],
        *(a for h, a in hashes.items() if h not in bookmark.stated),
    ]
    bookmark = bookmark._replace(stated={**bookmark.stated, **dict.fromkeys(hashes, "")})
    maker, steps = _maker(traced, bookmark, noted), traced.run.steps
    goes_on = bool(found and len(steps) > _FEW_STEPS and steps[-1].call)
    await asyncio.to_thread(maker.add, 1, said, rank=traced.buffer.time, goes_on=goes_on)
    return Grown(maker, names[0])


async def publish(client: Client, tenant: str, grown: Sequence[Grown]) -> None:
    pieces = [timed for each in grown for timed, _ in each.maker.pieces]
    await client.publish_at(pieces, are_masked=True)
    async with if_redis_answers(client.settings.timings):
        add = partial((await client.memory()).runs.bookmarks.add, tenant)
        await asyncio.gather(*(add(m.source_id, {name: m.bookmark}) for m, name in grown))


def _written(traced: TracedRun, redactor: Redactor) -> tuple[list[Fields], list[Fields], list[str]]:
    """Returns the messages, the advice, and the names of their bookmarks from the last one back.

    Tools and advice would change the first messages while the run grows, so they are kept apart.
    All is masked again, as a secret may show only once a call's name and arguments are joined.
    """
    advice = [message_of(Heard(f"{OPENING}{each}{CLOSING}")) for each in traced.run.advice]
    messages = messages_of(replace(traced.run, tools={}, advice=[]))
    messages, advice = redactor.value([messages, advice], Counter())
    names = accumulate(messages, digest, initial=str(traced.buffer.begun_at))
    return messages, advice, [*names][:0:-1]


def _maker(traced: TracedRun, bookmark: Bookmark, noted: AdvisedRun | None) -> PieceMaker:
    tools = [{"name": name, "parameters": each} for name, each in traced.run.tools.items()]
    in_the_trial = {"group": noted.group, "told": noted.told} if noted else {}
    whose = {"tenant": traced.tenant, "data_subject": traced.data_subject}
    return PieceMaker(
        bookmark,
        time=traced.buffer.time,
        source_id=traced.trace,
        run_id=traced.trace,
        whose=whose | {"begun_at": traced.buffer.run_begun_at},
        lasting={"tools": fitted_tools(tools), "metadata": traced.metadata, **in_the_trial},
    )
