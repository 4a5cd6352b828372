"""Reads messages into a run whose calls have outcomes. The whole product reads runs from here."""

import re
from collections.abc import Sequence
from typing import Any

from hippostream.actions.failures import reports_failure
from hippostream.runs.model import Call, CallOutcome, Result, Run
from hippostream.runs.reader import RunReader
from hippostream.runs.tools import tools_in


def run_reader(
    *, tools: object = None, failure_pattern: str | None = None, request: str | None = None
) -> RunReader:
    """`tools` are names or definitions. A result that matches the pattern has failed."""

    def judge(_: Call, result: Result) -> CallOutcome:
        failed = reports_failure(result.text) if result.is_error is None else result.is_error
        is_matched = failure_pattern and re.search(failure_pattern, result.text)
        return "failed" if failed or is_matched else "worked"

    return RunReader(judge, tools_in(tools), request)


def read_run(
    messages: Sequence[Any],
    *,
    tools: object = None,
    failure_pattern: str | None = None,
    request: str | None = None,
) -> Run:
    return run_reader(tools=tools, failure_pattern=failure_pattern, request=request).take(messages)
