"""A source on its way into the memory."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hippostream.memory.graph.document import DocumentSource
from hippostream.memory.source import Source
from hippostream.schemas import Document, Trajectory
from hippostream.schemas.fields import epoch_ms

S = TypeVar("S", Source, DocumentSource)


@dataclass(frozen=True)
class Arrival(Generic[S]):
    """One version of a source, and the place in the log that it came from."""

    tenant: str
    source: S
    version: str
    partition: str
    offset: int


def arrival_of(
    event: Trajectory | Document, logged_at_ms: int, partition: str, offset: int
) -> Arrival[Any]:
    source: Any = Source.of(event) if isinstance(event, Trajectory) else DocumentSource.of(event)
    time = epoch_ms(event.updated_at) if event.updated_at else logged_at_ms
    return Arrival(event.tenant, source, f"{time:015d}{event.content_hash}", partition, offset)
