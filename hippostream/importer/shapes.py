"""Turns a row of a file into a trajectory."""

import re
from typing import Any

from hippostream.memory.source import normalise
from hippostream.schemas import Trajectory
from hippostream.schemas.fields import digest
from hippostream.schemas.wire import validate

_CALCULATOR_MARK = re.compile(r"<<[-+*/().,\d\s]*=[-+/.,\de\s]*>>")
_FINAL_LINE = re.compile(r"^####[ \t]*(\S.*)\Z", re.MULTILINE)


def to_trajectory(row: dict[str, Any], tenant: str, *, keep_ids: bool) -> Trajectory:
    """A row that names its own tenant stays with it."""
    if "question" in row and not row.get("problem"):
        row = _from_gsm8k(row)
    if row.get("tenant") in (None, ""):
        row = {**row, "tenant": tenant}
    trajectory = validate(Trajectory, row)
    if trajectory.id and trajectory.id.isdecimal() and not keep_ids:
        # Every file has a row 1. With the problem's hash two files cannot collide, whatever they
        # are called, and a corrected solution still replaces the old one.
        qualified = f"{trajectory.id}@{digest(normalise(trajectory.problem))[:12]}"
        return trajectory.model_copy(update={"id": qualified})
    return trajectory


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
