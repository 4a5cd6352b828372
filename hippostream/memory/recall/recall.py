"""Every kind of recall, on one generation."""

import asyncio
from collections.abc import Sequence
from functools import partial

from hippostream.memory.model.item import Item
from hippostream.memory.recall.eligibility import Filter
from hippostream.memory.recall.passages import PassageRecall
from hippostream.memory.recall.steps.recall import StepRecall
from hippostream.runs.rendering import RenderedRun
from hippostream.runs.values import bounded
from hippostream.schemas import Recalled
from hippostream.schemas.inputs import RecallOptions

_SHORTEST_CUT = 40


class Recall(StepRecall, PassageRecall):
    async def items(self, query: str | RenderedRun, options: RecallOptions) -> list[Recalled]:
        """Steps and passages together or one kind, the most relevant first."""
        steps, passages = await asyncio.gather(
            self._steps_for(query, options), self._passages_for(query, options)
        )
        ranked = sorted([*steps, *passages], key=lambda item: -item.relevance)[: options.limit]
        items = [item.recalled for item in ranked if item.relevance >= options.min_relevance]
        return _within(items, options.max_chars) if options.max_chars else items

    async def _steps_for(self, query: str | RenderedRun, options: RecallOptions) -> Sequence[Item]:
        if options.item_kind == "passage":
            return []
        find = (
            partial(self.next_steps, run=query)
            if isinstance(query, RenderedRun)
            else partial(self.steps, text=query)
        )
        return await find(
            options.tenant,
            limit=options.limit,
            correct_only=options.correct_only,
            only=Filter.of(options),
            min_relevance=options.min_relevance,
        )

    async def _passages_for(
        self, query: str | RenderedRun, options: RecallOptions
    ) -> Sequence[Item]:
        if options.item_kind == "step":
            return []
        question = query if isinstance(query, str) else query.latest_request
        return await self.graph(options.tenant, question, options.limit, Filter.of(options))


def _within(items: list[Recalled], room: int) -> list[Recalled]:
    """The items' own texts come first, then what followed each step, and then its state."""
    fitted: list[dict[str, str | None]] = []
    for item in items:
        if fitted and len(item.text) > room:
            break
        fitted.append({"text": _cut(item.text, room) or item.text[:room]})
        room = max(room - len(item.text), 0)
    for name in ("title", "next", "state"):
        for rank, (item, fields) in enumerate(zip(items, fitted, strict=False)):
            fields[name] = _cut(getattr(item, name), room // (len(fitted) - rank))
            room -= len(fields[name] or "")
    return [item.model_copy(update=fields) for item, fields in zip(items, fitted, strict=False)]


def _cut(text: str | None, length: int) -> str | None:
    if text is None or len(text) <= length:
        return text
    return bounded(text, length) if length >= _SHORTEST_CUT else None
