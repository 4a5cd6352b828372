"""What is put before the model, and the recalls that choose it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from hippostream.errors import Outage
from hippostream.memory import Behind
from hippostream.models.embedder import Unembeddable
from hippostream.reasoning.context.experience import Experience, ExperienceChooser
from hippostream.reasoning.context.passages import PassageChooser
from hippostream.schemas import Mode, Recalled

T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Context:
    experience: Experience | None = None
    passages: tuple[Recalled, ...] = ()
    definitions: tuple[Experience, ...] = ()
    """The steps that know what the problem's terms stand for."""

    def __bool__(self) -> bool:
        return bool(self.experiences or self.passages)

    def __add__(self, newer: "Context") -> "Context":
        """Knowledge adds up. One method beats several, so a new experience replaces the old."""
        return Context(
            newer.experience or self.experience,
            self.passages + newer.passages,
            self.definitions + newer.definitions,
        )

    @property
    def experiences(self) -> tuple[Experience, ...]:
        """The one whose method is to be followed comes last, next to the problem."""
        return (*self.definitions, self.experience) if self.experience else self.definitions

    @property
    def items(self) -> tuple[Recalled, ...]:
        return (*(each.match.recalled for each in self.experiences), *self.passages)

    def without_experience(self) -> Self:
        return replace(self, experience=None, definitions=())

    def without_last_passage(self) -> Self:
        return replace(self, passages=self.passages[:-1])


@dataclass(frozen=True)
class ContextChooser:
    """What each memory mode recalls, for one problem."""

    mode: Mode
    experiences: ExperienceChooser
    passages: PassageChooser
    warnings: list[str]

    async def at_start(self) -> Context:
        passages = self._passages(self.passages.for_problem)
        context = Context(*await asyncio.gather(self._example(), passages))
        if self.mode != "auto":
            return context
        definitions = await self._or_none(self.experiences.definitions())
        return replace(context, definitions=tuple(definitions or ()))

    async def at_bottleneck(self, draft: str) -> Context:
        recalls_steps = self.mode in ("steps", "auto")
        step = await self._or_none(self.experiences.step_for(draft)) if recalls_steps else None
        return Context(step) + await self.after_thought(draft)

    async def after_thought(self, thought: str) -> Context:
        return Context(passages=await self._passages(self.passages.for_thought, thought))

    async def _example(self) -> Experience | None:
        if self.mode == "random":
            return await self._or_none(self.experiences.random_example())
        return (
            await self._or_none(self.experiences.example())
            if self.mode in ("task", "auto")
            else None
        )

    async def _passages(
        self, recall: Callable[..., Awaitable[list[Recalled]]], *query: str
    ) -> tuple[Recalled, ...]:
        if self.mode not in ("facts", "auto"):
            return ()
        return tuple(await self._or_none(recall(*query)) or ())

    async def _or_none(self, recall: Awaitable[T]) -> T | None:
        """An answer without memory is better than none."""
        try:
            return await recall
        except Outage as outage:
            log.warning("%s Going on without memory.", outage)
            fault = "is being caught up" if isinstance(outage, Behind) else "could not be reached"
            self.warnings.append(f"the memory {fault}, so a recall was skipped")
        except Unembeddable:
            self.warnings.append("the embedder failed on the text, so a recall was skipped")
        return None
