"""What a client did to an event before Kafka saw it. A header takes that to the event's result."""

from typing import Self

from pydantic import BaseModel, ValidationError

from hippostream.kafka.records import Headers, Record

_HEADER = "hippostream.remarks"
_LONGEST = 2**13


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

    @property
    def headers(self) -> Headers:
        return [(_HEADER, self.model_dump_json().encode())] if self.masked or self.warnings else []
