"""A tool's call, and the results that are given where the tool gave none."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from hippostream_agent.bodies import plain

_CLOSING = "</hippostream>"
_NOT_RUN = "This call was not run. If it is made again, it will be."


class Call(NamedTuple):
    id: str | None
    tool: str
    arguments: Any
    """They are data, or JSON in a text."""

    @property
    def key(self) -> str:
        """The same for the same call made again."""
        arguments = self.arguments
        with suppress(TypeError, ValueError):
            arguments = json.loads(arguments)
        return json.dumps([self.tool, plain(arguments)], sort_keys=True)

    @property
    def message(self) -> dict[str, Any]:
        call = {"id": self.id, "name": self.tool, "arguments": self.arguments}
        return {"role": "assistant", "tool_calls": [call]}


def failure(call_id: str | None, error: BaseException) -> dict[str, Any]:
    """The result of a call whose exception ended the run, which no framework writes down."""
    content = f"{type(error).__name__}: {error}"
    return {"role": "tool", "tool_call_id": call_id, "content": content, "is_error": True}


def as_warning(advice: str) -> str:
    """Adds to it inside its tags, as the memory takes a call as not run if it gave only advice."""
    return f"{advice.removesuffix(_CLOSING)}{_NOT_RUN}\n{_CLOSING}"
