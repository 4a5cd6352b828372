"""The events on the wire: typed models, their limits and the topics that carry them."""

from hippostream.schemas.advice import Advice, AdviceItem, AdviceRequest, Failure, Trigger
from hippostream.schemas.inputs import (
    DEFAULT_TENANT,
    Document,
    Event,
    Feedback,
    Group,
    Mode,
    Origin,
    Outcome,
    Problem,
    RecallKind,
    Retraction,
    Trajectory,
)
from hippostream.schemas.lessons import When, WrittenLesson
from hippostream.schemas.outputs import (
    Answer,
    AnswerStep,
    Error,
    Recalled,
    Receipt,
    ReceiptStatus,
    Usage,
)
from hippostream.schemas.pieces import RunPiece
from hippostream.schemas.topics import Topics
from hippostream.schemas.wire import Refusal, decode, encode

__all__ = [
    "DEFAULT_TENANT",
    "Advice",
    "AdviceItem",
    "AdviceRequest",
    "Answer",
    "AnswerStep",
    "Document",
    "Error",
    "Event",
    "Failure",
    "Feedback",
    "Group",
    "Mode",
    "Origin",
    "Outcome",
    "Problem",
    "RecallKind",
    "Recalled",
    "Receipt",
    "ReceiptStatus",
    "Refusal",
    "Retraction",
    "RunPiece",
    "Topics",
    "Trajectory",
    "Trigger",
    "Usage",
    "When",
    "WrittenLesson",
    "decode",
    "encode",
]
