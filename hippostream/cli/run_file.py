"""A file that holds one run so far."""

from itertools import islice
from pathlib import Path
from typing import Any

from hippostream.errors import HippostreamError, Refusal
from hippostream.schemas.inputs import RecallRequest
from hippostream.schemas.wire import validate


def run_so_far(path: Path) -> dict[str, Any]:
    from hippostream.importer.containers import File
    from hippostream.importer.gathering import gathered
    from hippostream.importer.rows import with_plain_names

    rows = [row for _, row in islice(gathered([File(path)], lambda _: True), 2)]
    for row in rows:
        if isinstance(row.content, Refusal):
            raise HippostreamError(f"{path}:{row.line}: {row.content}.")
    if len(rows) != 1 or not isinstance(fields := rows[0].content, dict) or not fields:
        raise HippostreamError(f"{path} must hold one run: messages, or a problem and steps.")
    run = validate(RecallRequest, with_plain_names(fields) | {"text": None, "kind": None})
    return {"messages": run.messages, "problem": run.problem, "steps": run.steps or ()}
