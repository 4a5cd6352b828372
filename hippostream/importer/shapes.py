"""Turns a row of a file into a trajectory or a document."""

import re
from typing import Any

from hippostream.memory.source import normalise
from hippostream.schemas import Document, Trajectory
from hippostream.schemas.fields import digest
from hippostream.schemas.inputs import is_empty
from hippostream.schemas.wire import validate

_OF_A_TRAJECTORY = [
    *({name} for name in ("problem", "solution", "steps", "messages", "test_list")),
    {"question", "answer"},
]
_ROW_NUMBER = re.compile(r"\d{1,8}")
_CALCULATOR_MARK = re.compile(r"<<[-+*/().,\d\s]*=[-+/.,\de\s]*>>")
_FINAL_LINE = re.compile(r"^####[ \t]*(\S.*)\Z", re.MULTILINE)


def to_source(row: dict[str, Any], tenant: str, *, keep_ids: bool) -> Trajectory | Document:
    """A row that names its own tenant stays with it."""
    given = {name for name, value in row.items() if not is_empty(value)}
    is_document = "text" in row and not any(fields <= given for fields in _OF_A_TRAJECTORY)
    if "question" in row and "problem" not in given and not is_document:
        row = _from_gsm8k(row)
    if row.get("tenant") in (None, ""):
        row = {**row, "tenant": tenant}
    source = validate(Document, row) if is_document else validate(Trajectory, row)
    if source.id and _ROW_NUMBER.fullmatch(source.id) and not keep_ids:
        # Every file has a row 1. With a hash of its problem or text two files cannot collide,
        # whatever they are called, and a corrected solution still replaces the old one.
        about = source.problem if isinstance(source, Trajectory) else source.text
        return source.model_copy(update={"id": f"{source.id}@{digest(normalise(about))[:12]}"})
    return source


def as_in_its_file(source_id: str) -> str:
    """An imported source's id, without what `to_source` may have added."""
    qualified = re.fullmatch(rf"({_ROW_NUMBER.pattern})@[0-9a-f]{{12}}", source_id)
    return qualified[1] if qualified else source_id


def _from_gsm8k(row: dict[str, Any]) -> dict[str, Any]:
    """There, `answer` holds the steps, with calculator marks, and then `#### N`."""
    row = {**row, "problem": row["question"]}
    worked = row.get("answer")
    if row.get("solution") or row.get("steps") or not isinstance(worked, str):
        return row
    worked = _CALCULATOR_MARK.sub("", worked).strip()
    final = _FINAL_LINE.search(worked)
    if not final:
        return {**row, "solution": worked, "answer": None}
    return {**row, "solution": worked[: final.start()].strip() or final[1], "answer": final[1]}
