"""Facts, as text."""

from hippostream.importer.shape import RowShape, text_of
from hippostream.runs.values import Fields, has, structured, take

_TEXT = ("text", "page_content", "passage", "document", "content", "body", "contents")


def _read_document(row: Fields) -> Fields | None:
    if has(row, ("problem", "solution", "steps", "messages", "test_list")):
        return None  # a trajectory that lacks a field must not become a document
    return {
        "text": text_of(take(row, _TEXT)),
        "title": take(row, ("title",)),
        "triples": structured(take(row, ("triples",))),
    }


DOCUMENT = RowShape("document", lambda names: has(names, _TEXT), _read_document)
