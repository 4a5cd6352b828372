"""A shared memory for LLM agents, which writes a fleet's playbook from its own runs."""

from typing import TYPE_CHECKING

from hippostream.errors import HippostreamError, Outage, Refusal
from hippostream.schemas import (
    Advice,
    Answer,
    Document,
    Feedback,
    Problem,
    Recalled,
    Receipt,
    Retraction,
    Trajectory,
    WrittenLesson,
)
from hippostream.settings import Settings

if TYPE_CHECKING:
    from hippostream.client import Client

__all__ = [
    "Advice",
    "Answer",
    "Client",
    "Document",
    "Feedback",
    "HippostreamError",
    "Outage",
    "Problem",
    "Recalled",
    "Receipt",
    "Refusal",
    "Retraction",
    "Settings",
    "Trajectory",
    "WrittenLesson",
]


def __getattr__(name: str) -> object:
    # The client brings the Kafka and Redis libraries, which `--help` should not wait for.
    if name == "Client":
        from hippostream.client import Client

        return Client
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
