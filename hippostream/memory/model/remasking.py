"""Masks a source from an export again, since the release that stored it knew fewer secrets."""

from collections import Counter

from hippostream.memory.model.changes import Arrival, Change, Piece, Revision
from hippostream.privacy.events import masked_piece, masked_rule
from hippostream.privacy.redaction import Redactor

_TEXTS = {
    "problem",
    "steps",
    "turns",
    "heard_last",
    "answer",
    "text",
    "title",
    "triples",
    "metadata",
}


def remasked(change: Change, redactor: Redactor) -> Change:
    """A change that holds no secret stays as it is, and so do the ids of its items."""
    if isinstance(change, Revision):
        return change.model_copy(update=masked_rule(change, redactor, Counter()))
    if isinstance(change, Piece):
        return masked_piece(change, redactor, Counter())
    if not isinstance(change, Arrival):
        return change
    source, counts = change.source, Counter[str]()
    texts = source.model_dump(include=_TEXTS, exclude_computed_fields=True)
    if texts.get("turns"):
        del texts["steps"]  # they are rendered from the turns
    texts = redactor.value(texts, counts)
    if not counts:
        return change
    masked = source.model_validate(source.model_dump(exclude=_TEXTS) | texts)
    return change.model_copy(update={"source": masked})
