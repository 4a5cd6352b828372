"""What a client did to an event before Kafka saw it. A header takes that to the event's result."""

from typing import Self

from pydantic import BaseModel, ValidationError

from hippostream.kafka.records import Headers, Record
from hippostream.schemas.inputs import Event

_HEADER = "hippostream.remarks"
_LONGEST = 2**15


class Remarks(BaseModel):
    masked: dict[str, int] = {}
    """How many secrets of each kind were masked."""
    warnings: list[str] = []

    @classmethod
    def on(cls, record: Record) -> Self:
        """A header that we cannot have written says nothing."""
        try:
            return cls.model_validate_json((record.header(_HEADER) or b"{}")[:_LONGEST])
        except ValidationError:
            return cls()

    @classmethod
    def warnings_of(cls, event: Event, record: Record) -> list[str]:
        """The event's own, and those about what a client dropped from it."""
        return list(dict.fromkeys([*cls.on(record).warnings, *event.warnings]))

    @property
    def headers(self) -> Headers:
        return [(_HEADER, self.model_dump_json().encode())] if self.masked or self.warnings else []
