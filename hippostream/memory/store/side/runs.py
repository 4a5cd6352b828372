"""What callers' own runs were told, for as long as an answer is kept."""

import uuid
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import AliasChoices, BaseModel, Field

from hippostream.bookkeeping.unpublished import Unpublished
from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import SideKeys
from hippostream.memory.model.revisions import head_name
from hippostream.memory.store.side.beginnings import Beginnings
from hippostream.memory.store.side.bookmarks import Bookmarks
from hippostream.memory.store.side.citations import Citations
from hippostream.memory.store.side.recent import Recent
from hippostream.memory.store.side.transcripts import Transcripts
from hippostream.schemas import Group, Trigger
from hippostream.schemas.fields import digest, now_ms
from hippostream.schemas.inputs import pseudonym_of
from hippostream.schemas.lessons import is_learned

_BEGUN, _TOLD = "begun", "told:"


def new_run_id() -> str:
    return f"run-{uuid.uuid4().hex}"


class Given(BaseModel):
    """One piece of advice."""

    trigger: Trigger
    text: str
    item_ids: list[str]
    source_ids: list[str]
    step: int = 0
    """How many of the run's steps came before it."""
    at: int = Field(default_factory=now_ms)
    fingerprint: str | None = Field(None, validation_alias=AliasChoices("fingerprint", "place"))
    """It names the message into which the proxy put the advice. Format 2 calls it `place`."""

    @property
    def name(self) -> str:
        return digest(self.text, self.fingerprint)

    @property
    def cited(self) -> list[str]:
        """The heads with which it goes: those of its runs, and those of its rules."""
        return [*self.source_ids, *(head_name(e) for e in self.item_ids if not is_learned(e))]


class Claim(NamedTuple):
    run_id: str
    is_branch: bool
    """That run has already gone on from here, in another way."""


class _Begun(BaseModel):
    group: Group | None
    at: int
    owner: str | None = None


class AdvisedRun(BaseModel):
    group: Group | None
    begun_at: int
    owner: str | None
    """The pseudonym of its data subject."""
    given: list[Given]
    told: dict[str, int]
    """The step at which it was first told each lesson, or would have been as a control."""

    @property
    def cited(self) -> list[str]:
        """The sources that list the run as one that they influenced, and its owner."""
        sources = {source_id for given in self.given for source_id in given.cited}
        return [*sources, *filter(None, [self.owner])]


@dataclass(frozen=True)
class RunStore:
    database: Database
    namespace: str

    @property
    def beginnings(self) -> Beginnings:
        return Beginnings(self.database, self.namespace)

    @property
    def bookmarks(self) -> Bookmarks:
        return Bookmarks(self.database, self.namespace)

    @property
    def unpublished(self) -> Unpublished:
        return Unpublished(self.database, self.namespace)

    @property
    def transcripts(self) -> Transcripts:
        return Transcripts(self.database, self.namespace)

    def recent(self, tenant: str) -> Recent:
        """The runs that were given advice."""
        return Recent(self.database, SideKeys(self.namespace, tenant).recent_runs)

    async def get(self, tenant: str, run_id: str) -> AdvisedRun | None:
        return await self._read(SideKeys(self.namespace, tenant).run(run_id))

    async def begin(
        self,
        tenant: str,
        run_id: str,
        group: Group | None,
        ttl_s: int,
        data_subject: str | None = None,
    ) -> None:
        """Notes a run, so that feedback on it counts whether or not it is ever advised."""
        await self.beginnings.note(tenant, run_id, now_ms(), ttl_s)
        if owner := data_subject and pseudonym_of(tenant, data_subject):
            await self.cite(tenant, run_id, [owner], ttl_s)
        arguments = ttl_s, _BEGUN, _Begun(group=group, at=now_ms(), owner=owner).model_dump_json()
        key = SideKeys(self.namespace, tenant).run(run_id)
        await self.database.run([RedisCall("answers/note_run", [key], arguments)])

    async def note(self, tenant: str, run_id: str, given: Given, ttl_s: int) -> None:
        await self.cite(tenant, run_id, given.cited, ttl_s)
        arguments = ttl_s, given.name, given.model_dump_json(exclude_none=True)
        key = SideKeys(self.namespace, tenant).run(run_id)
        listing = self.recent(tenant).adding(run_id, now_ms(), ttl_s)
        await self.database.run([listing, RedisCall("answers/note_run", [key], arguments)])

    async def note_told(self, tenant: str, run_id: str, told: dict[str, int], ttl_s: int) -> None:
        """This stays when the advice itself goes with a source."""
        key = SideKeys(self.namespace, tenant).run(run_id)
        if fields := [each for id_, step in told.items() for each in (_TOLD + id_, step)]:
            await self.database.run([RedisCall("answers/note_run", [key], (ttl_s, *fields))])

    async def cite(self, tenant: str, run_id: str, source_ids: Collection[str], ttl_s: int) -> None:
        """Lists the run among those that these sources have influenced."""
        keys, arguments = SideKeys(self.namespace, tenant), (run_id, now_ms(), ttl_s)
        await self.database.run(
            [RedisCall("answers/cite", [keys.citing(s)], arguments) for s in source_ids]
        )

    async def link(
        self, tenant: str, links: Collection[str], run_id: str, ttl_s: int, exact: str = ""
    ) -> None:
        """A link is a hash of a conversation so far, by which the proxy knows its run again.

        `exact` is a closer hash, which tells apart the runs that share a link.
        """
        keys, arguments = SideKeys(self.namespace, tenant), (run_id, now_ms(), ttl_s, exact)
        await self.database.run(
            [RedisCall("answers/link", [keys.link(each)], arguments) for each in links]
        )

    async def linked(self, tenant: str, link: str) -> str | None:
        """Returns the latest run that came to a link, and leaves it waiting there."""
        key = SideKeys(self.namespace, tenant).link(link)
        return await self.database.read("HGET", key, "latest") or None

    async def claim(
        self, tenant: str, link: str, request: str, ttl_s: int, exact: str = "", looks: bool = False
    ) -> Claim | None:
        """`request` is a hash by which a retry is known. One that only `looks` takes no run."""
        key = SideKeys(self.namespace, tenant).link(link)
        [found] = await self.database.run(
            [RedisCall("answers/claim", [key], (request, now_ms(), ttl_s, exact, "look" * looks))]
        )
        return Claim(found[0], not found[1]) if found else None

    async def withdraw(self, tenant: str, run_id: str, fingerprint: str) -> None:
        """Drops advice that the model has not seen, so that the run does not count as told."""
        if not (run := await self.get(tenant, run_id)):
            return
        seen = {id_ for e in run.given if e.fingerprint != fingerprint for id_ in e.item_ids}
        for given in (each for each in run.given if each.fingerprint == fingerprint):
            told = [id_ for id_, step in run.told.items() if step == given.step and id_ not in seen]
            await self.drop(tenant, run_id, given, told)

    async def drop(self, tenant: str, run_id: str, given: Given, told: Iterable[str] = ()) -> None:
        key = SideKeys(self.namespace, tenant).run(run_id)
        fields = given.name, *(_TOLD + id_ for id_ in told)
        await self.database.run([command(key, "HDEL", *fields, when_full=True)], durably=True)

    async def drop_citing(self, tenant: str, source_id: str) -> None:
        """If the source is a run, its transcript goes too."""
        keys = SideKeys(self.namespace, tenant)
        if await self.database.read("EXISTS", keys.transcript(source_id)):
            await self.database.delete([keys.transcript(source_id)])
        for run_id in await self.database.read("ZRANGE", keys.citing(source_id), 0, -1):
            run = await self.get(tenant, run_id)
            for given in run.given if run else ():
                if source_id in given.cited:
                    await self.drop(tenant, run_id, given)

    async def forget(self, tenant: str, run_ids: Sequence[str]) -> None:
        keys = SideKeys(self.namespace, tenant)
        await self.database.delete([*map(keys.transcript, run_ids), *map(keys.run, run_ids)])
        await self.recent(tenant).keep_those(keys.run, run_ids)

    async def forget_late(self, tenant: str, run_ids: Sequence[str]) -> None:
        """Forgets runs that went on after their person was forgotten, without a scan of keys."""
        runs = {id_: run for id_ in run_ids if (run := await self.get(tenant, id_))}
        await self.forget(tenant, run_ids)
        citations = Citations(self.database, self.namespace, tenant)
        for run_id in await citations.gone_among(list(runs)):
            await citations.drop_from(runs[run_id].cited, [run_id])

    async def forget_owned(self, tenant: str, ids: Sequence[str], owner: str, until: int) -> None:
        """Forgets those of these runs that this data subject had begun by then."""
        runs = {id_: run for id_ in ids if (run := await self.get(tenant, id_))}
        theirs = [id_ for id_, run in runs.items() if run.owner == owner and run.begun_at <= until]
        await self.forget(tenant, theirs)

    async def unlink(self, tenant: str, run_ids: Sequence[str], links: Sequence[str] = ()) -> None:
        """Takes the runs out of these links, or else out of all that the tenant has."""
        key_of = SideKeys(self.namespace, tenant).link

        async def out_of(keys: Iterable[str]) -> None:
            calls = [RedisCall("answers/unlink", [key], run_ids, when_full=True) for key in keys]
            await self.database.run(calls, durably=True)

        if links:
            await out_of(map(key_of, links))
        else:
            async for page in self.database.scan("scan", match=key_of()):
                await out_of(page)

    async def drop_below(self, tenant: str, floor: int) -> None:
        """All that were begun before the tenant's removal."""
        await self.database.delete_matching(SideKeys(self.namespace, tenant).link())
        await self.database.delete_matching(SideKeys(self.namespace, tenant).transcript())
        await self.beginnings.drop_all(tenant)
        await self.bookmarks.drop_all(tenant)
        await self.unpublished.drop_if(tenant, lambda piece: piece.opened_at < floor)
        async for keys in self.database.scan("scan", match=SideKeys(self.namespace, tenant).run()):
            runs = {key: await self._read(key) for key in keys}
            await self.database.delete([k for k, r in runs.items() if not r or r.begun_at < floor])
        await self.recent(tenant).review(SideKeys(self.namespace, tenant).run)

    async def _read(self, key: str) -> AdvisedRun | None:
        held = await self.database.read("HGETALL", key)
        if _BEGUN not in held:
            return None
        begun = _Begun.model_validate_json(held.pop(_BEGUN))
        told = {name: held.pop(name) for name in list(held) if name.startswith(_TOLD)}
        given = list(map(Given.model_validate_json, held.values()))
        return AdvisedRun(
            group=begun.group,
            begun_at=begun.at,
            owner=begun.owner,
            given=given,
            told={name.removeprefix(_TOLD): int(step) for name, step in told.items()},
        )
