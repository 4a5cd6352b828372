"""What all worlds have: a seeded task, tools that act on its state, and a check of that state."""

import inspect
import random
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

Call = tuple[str, dict[str, str]]
"""A tool's name and its arguments."""


class ToolError(Exception):
    """Its message is the result of the call that failed."""


def finish() -> str:
    """End the task."""
    return ""


class World(ABC):
    """An instance is the state in which one task is done. Its tools take only strings."""

    name: ClassVar[str]
    instructions: ClassVar[str]
    kinds: ClassVar[tuple[str, ...]]
    task: str
    script: list[Call]
    """The call that anybody tries first, and then those that solve the task if that one fails."""

    def __init__(self, seed: int, number: int) -> None:
        """Each round of tasks has every kind once, so that short evaluations are comparable."""
        round_, place = divmod(number, len(self.kinds))
        order = random.Random(f"{self.name} {seed} round {round_}")
        self.kind = order.sample(self.kinds, len(self.kinds))[place]
        self.random = random.Random(f"{self.name} {seed} task {number}")

    @property
    @abstractmethod
    def tools(self) -> list[Callable[..., str]]:
        """A tool's docstring is its description for the model."""

    @property
    @abstractmethod
    def is_solved(self) -> bool: ...

    @property
    def definitions(self) -> list[dict[str, Any]]:
        return [{"type": "function", "function": _definition(e)} for e in (*self.tools, finish)]

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        tools = {tool.__name__: tool for tool in self.tools}
        if name not in tools:
            raise ToolError(f"Error: there is no such tool. The tools are {', '.join(tools)}.")
        wanted = _parameters(tools[name])
        if set(arguments) != set(wanted):
            raise ToolError(f"Error: {name} takes the arguments {', '.join(wanted)}.")
        return tools[name](*(str(arguments[each]) for each in wanted))


def _parameters(tool: Callable[..., str]) -> list[str]:
    return list(inspect.signature(tool).parameters)


def _definition(tool: Callable[..., str]) -> dict[str, Any]:
    names = _parameters(tool)
    properties = {name: {"type": "string"} for name in names}
    parameters = {"type": "object", "properties": properties, "required": names}
    return {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
