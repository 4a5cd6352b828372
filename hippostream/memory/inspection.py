"""Questions that the people who run a memory ask of it."""

from pydantic import BaseModel

from hippostream.memory.answers import AnswerStore
from hippostream.memory.graph.document import DocumentSource
from hippostream.memory.source import Source
from hippostream.memory.store import Store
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
    source: Source | DocumentSource
    items: list[ItemReport]
    """Its steps or its passages, in order."""
    influenced: list[Influenced]


async def answered(tenant: str, problem_id: str, store: Store) -> Answered | None:
    """Its `correct` is the latest verdict on it."""
    if not (
        stored := await AnswerStore(store.database, store.keys.namespace).get(tenant, problem_id)
    ):
        return None
    verdict = await store.verdicts.find(tenant, problem_id)
    correct = verdict.correct if verdict and verdict.answer == stored.fingerprint else None
    return Answered.model_validate(
        {**dict(stored.answer), "problem": stored.problem, "correct": correct}
    )


async def source_report(tenant: str, source_id: str, store: Store) -> SourceReport | None:
    if not (source := await store.source(tenant, source_id)):
        return None
    if isinstance(source, Source):
        texts = dict(zip(source.step_ids, source.steps, strict=True))
    else:
        texts = {id_: each.text for id_, each in (await store.passages_of(tenant, source)).items()}
    items = [
        ItemReport(id=id_, text=texts[id_], retired=utility.is_retired, **utility.own.model_dump())
        for id_, utility in (await store.verdicts.utilities(tenant, texts)).items()
    ]
    influenced = await influenced_by(tenant, source_id, store)
    return SourceReport(kind=source.kind, source=source, items=items, influenced=influenced)


async def influenced_by(tenant: str, source_id: str, store: Store) -> list[Influenced]:
    answers = AnswerStore(store.database, store.keys.namespace)
    found: dict[str, Influenced] = {}
    family, seen = [source_id], {source_id}
    for member in family:
        through = None if member == source_id else member
        for problem_id in await answers.citing(tenant, member):
            found.setdefault(problem_id, Influenced(problem_id=problem_id, through=through))
        children = {descent.child for descent in await store.lineage.children(tenant, member)}
        family += sorted(children - seen)
        seen |= children
    return list(found.values())


async def retired_items(tenant: str, store: Store) -> list[Retired]:
    """Worst first."""
    retired = [
        Retired(item=item, **utility.own.model_dump())
        for item_id, utility in (await store.verdicts.retired(tenant)).items()
        if (item := await store.item(tenant, item_id))
    ]
    return sorted(retired, key=lambda each: (each.right - each.wrong, each.item.id))
