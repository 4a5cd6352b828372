"""The events that get a receipt, and what an event is about."""

from hippostream.schemas.inputs import Document, Feedback, Problem, Retraction, Trajectory
from hippostream.schemas.lessons import WrittenLesson
from hippostream.schemas.pieces import RunPiece

Submitted = Trajectory | Document | Feedback | Retraction | WrittenLesson


def subject_of(event: Submitted | Problem | RunPiece) -> str | None:
    """The id of the source, the lesson or the problem that an event is about."""
    if isinstance(event, Problem):
        return event.id
    if isinstance(event, WrittenLesson):
        return event.lesson_id
    return event.subject if isinstance(event, Feedback) else event.source_id
