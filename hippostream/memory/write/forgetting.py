"""Takes out what is left of a person once their sources are retracted: all that names an id."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from hippostream.memory.model.changes import Descent, Verdict
from hippostream.memory.model.head import Head
from hippostream.memory.store.heads import StoredHead
from hippostream.memory.store.side.citations import Citations
from hippostream.memory.store.store import Store
from hippostream.schemas.inputs import is_pseudonym


@dataclass(frozen=True)
class Forgetting:
    store: Store

    async def finish(self, retracted: Sequence[StoredHead]) -> None:
        """`retracted` has every parent before its children."""
        by_tenant: defaultdict[str, dict[str, Head]] = defaultdict(dict)
        for held in retracted:
            by_tenant[held.identity[0]][held.identity[1]] = held.head
        for tenant, heads in by_tenant.items():
            source_ids = [id_ for id_, head in heads.items() if head.is_nameless]
            people = {name: head for name, head in heads.items() if is_pseudonym(name)}
            if source_ids or people:
                await self._drop_verdicts(tenant, source_ids, people)
                await self._drop_side_records(tenant, source_ids, people)
                await self._drop_links(tenant, heads)

    async def turn_away(self, verdicts: Sequence[Verdict]) -> list[bool]:
        """Takes those of forgotten people out again, and says which they are.

        A verdict is written before these heads are read, and a tombstone before the verdicts are.
        So whichever comes second sees the other.
        """
        names = {(v.tenant, name) for v in verdicts for name in (v.problem_id, v.owner) if name}
        heads = {held.identity: held.head for held in await self.store.heads.read(list(names))}

        def is_forgotten(verdict: Verdict) -> bool:
            owner = heads.get((verdict.tenant, verdict.owner or ""), Head())
            run = heads[verdict.tenant, verdict.problem_id]
            return owner.ends(verdict.logged_at) or (run.is_nameless and not verdict.answer)

        for each in filter(is_forgotten, verdicts):
            await self.store.verdicts.drop_if(each.tenant, [each.problem_id], is_forgotten)
        return list(map(is_forgotten, verdicts))

    async def drop_spent(self, links: Sequence[Descent]) -> None:
        """A tenant's removal may undo the forgetting meanwhile, and a link then counts again."""
        await self.store.lineage.remove(links)
        children = await self.store.heads.read([(link.tenant, link.child) for link in links])
        pairs = zip(links, (held.head for held in children), strict=True)
        await self.store.lineage.add(
            [link for link, c in pairs if link.logged_at >= c.floor and not c.has_spent(link)]
        )

    async def _drop_verdicts(
        self, tenant: str, source_ids: list[str], people: dict[str, Head]
    ) -> None:
        verdicts = self.store.verdicts
        await verdicts.drop_if(tenant, source_ids, lambda verdict: not verdict.answer)
        owned = [id_ for pseudonym in people for id_ in await verdicts.owned_by(tenant, pseudonym)]
        await verdicts.drop_if(
            tenant, owned, lambda v: v.owner in people and people[v.owner].ends(v.logged_at)
        )

    async def _drop_side_records(
        self, tenant: str, source_ids: list[str], people: dict[str, Head]
    ) -> None:
        store, named = self.store, list(source_ids)
        citations = Citations(store.database, store.keys.namespace, tenant)
        await (store.runs.forget if people else store.runs.forget_late)(tenant, source_ids)
        await citations.drop_of(source_ids)
        for pseudonym, head in people.items():
            assert head.retracted
            named += (theirs := await store.answers.citing(tenant, pseudonym))
            await store.runs.forget_owned(tenant, theirs, pseudonym, head.retracted.time)
            for trace in theirs:
                if await store.spans.began_by(tenant, trace, head.retracted.time):
                    await store.spans.forget(tenant, trace, pseudonym)
        if people:
            await store.runs.unpublished.drop_if(
                tenant,
                lambda piece: people.get(piece.pseudonym or "", Head()).ends(piece.existed_at),
            )
        # These two search all of Redis, which is not done again for each event that comes late.
        if people and (gone := await citations.gone_among(named)):
            await store.runs.unlink(tenant, gone)
            await citations.drop_by(gone, last=list(people))

    async def _drop_links(self, tenant: str, heads: dict[str, Head]) -> None:
        """Last of all and from the youngest up, as a worker that takes over must follow them."""
        links: list[Descent] = []
        for name, head in reversed(heads.items()):
            if head.forgotten:
                links += filter(head.has_spent, await self.store.lineage.parents(tenant, name))
        await self.drop_spent(links)
