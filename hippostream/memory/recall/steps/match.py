"""A step that a recall has found."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from hippostream.memory.model.item import Item
from hippostream.memory.model.trajectory import HeldTrajectory
from hippostream.models.embedder import Vector
from hippostream.schemas import Recalled


@dataclass(frozen=True)
class Match(Item):
    source: HeldTrajectory
    position: int
    own: Vector | None = field(default=None, compare=False)
    """The step's own embedding. None for one that is offered on the strength of another's."""

    @property
    def id(self) -> str:
        return self.source.step_ids[self.position]

    @property
    def source_id(self) -> str:
        return self.source.id

    @property
    def text(self) -> str:
        return self.source.steps[self.position]

    @cached_property
    def wording(self) -> str:
        return self.source.wording(self.position)

    @cached_property
    def gist(self) -> str:
        return self.source.gist(self.position)

    def moved_to(self, position: int) -> Self:
        return replace(self, position=position, own=None)

    @property
    def content(self) -> Recalled:
        return self.source.recalled(self.position)
