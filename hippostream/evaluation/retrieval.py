"""How well each way of retrieving finds the documents that a question needs."""

import logging
from collections.abc import Callable, Sequence
from statistics import fmean

from pydantic import BaseModel

from hippostream.evaluation.cases import Case
from hippostream.importer.reading import as_in_its_file
from hippostream.memory.model.document import Passage
from hippostream.memory.recall.passages import PassageRecall
from hippostream.memory.store.graph import GraphReader
from hippostream.text.entities import FUNCTION_WORDS
from hippostream.text.words import located_words

_DEPTH = 5


class RetrievalReport(BaseModel):
    recall_at_2: float
    recall_at_5: float
    """The mean share of a question's supporting documents among the first passages."""
    all_found_at_5: float


async def measure_retrieval(
    recall: PassageRecall, tenant: str, cases: Sequence[Case], progress: Callable[[], None]
) -> tuple[dict[str, RetrievalReport], list[str]]:
    """A report for each of `graph`, `dense` and `bm25`, and warnings."""
    stored = {id_: p async for id_, p in GraphReader(recall.store, tenant).every_passage()}
    passages = [stored[id_] for id_ in sorted(stored)]
    found: dict[str, list[list[Passage]]] = {"graph": [], "dense": []}
    for case in cases:
        for name, retrieve in (("graph", recall.graph), ("dense", recall.dense)):
            found[name].append([f.passage for f in await retrieve(tenant, case.problem, _DEPTH)])
        progress()
    found["bm25"] = _bm25(passages, [case.problem for case in cases])

    missing = {id_ for case in cases for id_ in case.supporting} - _ids(passages)
    warnings = [f"{len(missing)} supporting documents are not in the memory."] if missing else []
    return {name: _report(cases, rankings) for name, rankings in found.items()}, warnings


def _bm25(passages: Sequence[Passage], questions: Sequence[str]) -> list[list[Passage]]:
    import bm25s

    logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG

    def terms(text: str) -> list[str]:
        return [word.key for word in located_words(text) if word.key not in FUNCTION_WORDS] or [""]

    index = bm25s.BM25()
    index.index([terms(f"{p.title or ''} {p.text}") for p in passages], show_progress=False)
    depth = min(_DEPTH, len(passages))
    rankings, _ = index.retrieve(list(map(terms, questions)), k=depth, show_progress=False)
    return [[passages[number] for number in ranking] for ranking in rankings]


def _report(cases: Sequence[Case], rankings: Sequence[list[Passage]]) -> RetrievalReport:
    def shares(depth: int) -> list[float]:
        return [
            fmean(id_ in _ids(ranking[:depth]) for id_ in set(case.supporting))
            for case, ranking in zip(cases, rankings, strict=True)
        ]

    return RetrievalReport(
        recall_at_2=fmean(shares(2)),
        recall_at_5=fmean(shares(_DEPTH)),
        all_found_at_5=fmean(share == 1 for share in shares(_DEPTH)),
    )


def _ids(passages: Sequence[Passage]) -> set[str]:
    return {id_ for p in passages for id_ in (p.source_id, as_in_its_file(p.source_id))}
