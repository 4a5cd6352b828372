"""Questions that the people who run a memory ask of it."""

from pydantic import BaseModel

from hippostream.memory.model.changes import Source
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.store.side.answers import StoredAnswer
from hippostream.memory.store.store import Store
from hippostream.schemas import Answer, Recalled


class Influenced(BaseModel):
    problem_id: str
    through: str | None
    """The learned trajectory that it cites, if it does not cite the source itself."""


class Retired(BaseModel):
    item: Recalled
    right: int
    wrong: int


class Answered(Answer):
    problem: str


class ItemReport(BaseModel):
    id: str
    text: str
    right: int
    wrong: int
    retired: bool


class SourceReport(BaseModel):
    kind: str
    source: Source
    items: list[ItemReport]
    """Its steps or its passages, in order."""
    influenced: list[Influenced]


async def answered(store: Store, tenant: str, problem_id: str) -> Answered | None:
    """Its `correct` is the latest verdict on it."""
    if not (stored := await store.answers.get(tenant, problem_id)):
        return None
    correct = await verdict_on(store, tenant, stored)
    return Answered.model_validate(
        {**dict(stored.answer), "problem": stored.problem, "correct": correct}
    )


async def verdict_on(store: Store, tenant: str, stored: StoredAnswer) -> bool | None:
    verdict = await store.verdict(tenant, stored.answer.problem_id)
    return verdict.correct if verdict and verdict.answer == stored.fingerprint else None


async def source_report(store: Store, tenant: str, source_id: str) -> SourceReport | None:
    if not (source := await store.source(tenant, source_id)):
        return None
    if isinstance(source, StoredTrajectory):
        texts = dict(zip(source.step_ids, source.steps, strict=True))
    else:
        texts = {id_: each.text for id_, each in (await store.passages_of(tenant, source)).items()}
    items = [
        ItemReport(id=id_, text=texts[id_], retired=utility.is_retired, **utility.own.model_dump())
        for id_, utility in (await store.verdicts.utilities(tenant, texts)).items()
    ]
    influenced = await influenced_by(store, tenant, source_id)
    return SourceReport(kind=source.kind, source=source, items=items, influenced=influenced)


async def influenced_by(store: Store, tenant: str, source_id: str) -> list[Influenced]:
    found: dict[str, Influenced] = {}
    family, seen = [source_id], {source_id}
    for member in family:
        through = None if member == source_id else member
        for problem_id in await store.answers.citing(tenant, member):
            found.setdefault(problem_id, Influenced(problem_id=problem_id, through=through))
        children = {descent.child for descent in await store.lineage.children(tenant, member)}
        family += sorted(children - seen)
        seen |= children
    return list(found.values())


async def retired_items(store: Store, tenant: str) -> list[Retired]:
    """Worst first."""
    retired = [
        Retired(item=item, **utility.own.model_dump())
        for item_id, utility in (await store.verdicts.retired(tenant)).items()
        if (item := await store.item(tenant, item_id))
    ]
    return sorted(retired, key=lambda each: (each.right - each.wrong, each.item.id))
