"""The verdicts, mutings and written lessons of one generation, and the ranking that they shape."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import orjson

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import Keys, VerdictKeys
from hippostream.lessons.held import VERDICTS
from hippostream.memory.model.changes import Muting, Opinion, Pardon, Revision, Verdict, dump_change
from hippostream.memory.model.revisions import FIELDS, field_of
from hippostream.memory.model.utility import Tally, Trial, Utility
from hippostream.memory.store.changed_topics import EVERYTHING, ChangedTopics
from hippostream.schemas import ReceiptStatus


class Ranked(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def score(self) -> float: ...

    def with_bonus(self, bonus: float) -> Self: ...


T = TypeVar("T", bound=Ranked)


@dataclass(frozen=True)
class VerdictStore:
    database: Database
    keys: Keys

    def changed_topics(self, tenant: str) -> ChangedTopics:
        return ChangedTopics(self.database, self.keys.evidence(tenant).changes)

    async def apply(self, changes: Sequence[Opinion]) -> list[ReceiptStatus]:
        tenants = {change.tenant for change in changes}
        calls = [command(self.keys.tenants, "SADD", tenant) for tenant in tenants]
        calls += [_applying(change, self.keys.verdicts(change.tenant)) for change in changes]
        changed = {(e.tenant, VERDICTS if isinstance(e, Verdict) else EVERYTHING) for e in changes}
        calls += [self.changed_topics(tenant).noting(topic) for tenant, topic in changed]
        return (await self.database.run(calls, durably=True))[len(tenants) :][: len(changes)]

    async def drop_written(self, tenant: str, lesson_id: str) -> None:
        key, fields = self.keys.verdicts(tenant).revisions, [f"{n}:{lesson_id}" for n in FIELDS]
        await self._drop(tenant, [command(key, "HDEL", *fields, when_full=True)])

    async def weighed(self, tenant: str, items: list[T]) -> list[T]:
        """Orders the items by score and utility together, and drops those that are retired."""
        everything = await self._tally(tenant, "recalled")
        if not everything.count:
            return items
        utilities = await self._utilities(tenant, [item.id for item in items], everything)
        kept = [
            i.with_bonus(utilities[i.id].bonus) for i in items if not utilities[i.id].is_retired
        ]
        return sorted(kept, key=lambda item: -item.score)

    async def utilities(self, tenant: str, item_ids: Iterable[str]) -> dict[str, Utility]:
        return await self._utilities(tenant, list(item_ids), await self._tally(tenant, "recalled"))

    async def retired(self, tenant: str) -> dict[str, Utility]:
        retired: dict[str, Utility] = {}
        async for page in self.database.scan("zscan", self.keys.verdicts(tenant).marks):
            utilities = await self.utilities(tenant, {mark.partition("\0")[0] for mark, _ in page})
            retired |= {item: each for item, each in utilities.items() if each.is_retired}
        return retired

    async def exist(self, tenant: str) -> bool:
        """Whether there is any on an item."""
        return bool((await self._tally(tenant, "recalled")).count)

    async def trial(self, tenant: str) -> Trial | None:
        memory, control = await self._tally(tenant, "memory"), await self._tally(tenant, "control")
        return Trial.of(memory, control) if memory.count or control.count else None

    async def with_and_without_items(self, tenant: str) -> Trial:
        return Trial.of(await self._tally(tenant, "recalled"), await self._tally(tenant, "unaided"))

    async def as_changes(self, tenant: str) -> AsyncIterator[Opinion]:
        keys = self.keys.verdicts(tenant)
        for model, key in (
            (Pardon, keys.pardons),
            (Muting, keys.mutings),
            (Revision, keys.revisions),
            (Verdict, keys.verdicts),
        ):
            async for page in self.database.scan("hscan", key):
                for text in page.values():
                    yield model.model_validate_json(text)

    async def owned_by(self, tenant: str, pseudonym: str) -> list[str]:
        """The ids of a data subject's problems and runs that have a verdict."""
        key, prefix = self.keys.verdicts(tenant).owners, pseudonym.encode()
        members = await self.database.read(
            "ZRANGEBYLEX", key, b"[" + prefix, b"(" + prefix + b"\xff"
        )
        return [member.removeprefix(pseudonym) for member in members]

    async def problem_ids(self, tenant: str) -> AsyncIterator[list[str]]:
        async for page in self.database.scan("hscan", self.keys.verdicts(tenant).verdicts):
            yield list(page)

    async def drop_if(
        self, tenant: str, problem_ids: Sequence[str], is_due: Callable[[Verdict], bool]
    ) -> int:
        """Returns how many it has taken out, with their part in the counts."""
        keys = self.keys.verdicts(tenant)
        texts = (
            await self.database.read("HMGET", keys.verdicts, *problem_ids) if problem_ids else []
        )
        calls = [
            RedisCall("verdicts/drop_verdict", keys, [problem_id, text], when_full=True)
            for problem_id, text in zip(problem_ids, texts, strict=True)
            if text and is_due(Verdict.model_validate_json(text))
        ]
        return sum(await self._drop(tenant, calls, VERDICTS))

    async def shadowed(self, tenant: str) -> int:
        """As a head's `shadowed`, for all of the tenant's opinions."""
        return int(await self.database.read("GET", self.keys.verdicts(tenant).shadowed) or 0)

    async def review(self, tenant: str) -> None:
        """Take out what lies below the tenant's floor."""
        keys = self.keys.verdicts(tenant)
        for name in ("verdicts", "pardons", "mutings", "revisions"):
            async for page in self.database.scan("hscan", getattr(keys, name)):
                call = RedisCall("verdicts/forget_verdicts", keys, [name, *page], when_full=True)
                await self._drop(tenant, [call])

    async def _drop(
        self, tenant: str, calls: list[RedisCall], topic: str = EVERYTHING
    ) -> list[Any]:
        noting = [self.changed_topics(tenant).noting(topic)] if calls else []
        return (await self.database.run([*calls, *noting], durably=True))[: len(calls)]

    async def _tally(self, tenant: str, name: str) -> Tally:
        key, fields = self.keys.verdicts(tenant).tally, [f"{name}:right", f"{name}:wrong"]
        return _tally(await self.database.read("HMGET", key, *fields))

    async def _utilities(
        self, tenant: str, item_ids: list[str], everything: Tally
    ) -> dict[str, Utility]:
        call = RedisCall(
            "verdicts/read_utilities", self.keys.verdicts(tenant), [orjson.dumps(item_ids)]
        )
        [counts] = await self.database.run([call])
        return {
            item_id: Utility.among(everything, _tally(pair))
            for item_id, pair in zip(item_ids, orjson.loads(counts), strict=True)
        }


def _applying(change: Opinion, keys: VerdictKeys) -> RedisCall:
    text = dump_change(change)
    match change:
        case Verdict():
            return RedisCall("verdicts/judge", keys, [text])
        case Pardon():
            hash_, field = "pardons", change.item_id
        case Muting():
            hash_, field = "mutings", change.target
        case Revision():
            hash_, field = "revisions", f"{field_of(change)}:{change.lesson_id}"
    return RedisCall("verdicts/keep_latest", keys, [text, hash_, field])


def _tally(pair: Sequence[Any]) -> Tally:
    return Tally(right=int(pair[0] or 0), wrong=int(pair[1] or 0))
