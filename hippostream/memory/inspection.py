"""Questions that the people who run a memory ask of it."""

from pydantic import BaseModel

from hippostream.memory.answers import AnswerStore
from hippostream.memory.store import Store
from hippostream.schemas import Recalled


class Influenced(BaseModel):
    problem_id: str
    through: str | None
    """The learned trajectory that it cites, if it does not cite the source itself."""


class Retired(BaseModel):
    item: Recalled
    right: int
    wrong: int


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
