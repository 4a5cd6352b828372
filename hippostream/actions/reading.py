"""Reads messages into a run whose calls have outcomes. The whole product reads runs from here."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from hippostream.actions.calls import actions_of
from hippostream.actions.outcomes import outcome_of
from hippostream.runs.model import Call, CallOutcome, Result, Run
from hippostream.runs.prose import is_react, parts_in
from hippostream.runs.reader import RunReader
from hippostream.runs.tools import tools_in
from hippostream.schemas import Trajectory


def run_reader(
    *, tools: object = None, failure_pattern: str | None = None, request: str | None = None
) -> RunReader:
    """`tools` are names or definitions. A result that matches the pattern has not worked."""

    def judge(call: Call, result: Result) -> CallOutcome:
        return outcome_for(call, result, reader.run.tools.get(call.tool), failure_pattern)

    reader = RunReader(judge, tools_in(tools), request)
    return reader


def read_run(
    messages: Sequence[Any],
    *,
    tools: object = None,
    failure_pattern: str | None = None,
    request: str | None = None,
) -> Run:
    return run_reader(tools=tools, failure_pattern=failure_pattern, request=request).take(messages)


def outcome_for(
    call: Call, result: Result, schema: Mapping[str, Any] | None, failure_pattern: str | None = None
) -> CallOutcome:
    if result.outcome and not (failure_pattern and re.search(failure_pattern, result.text)):
        return result.outcome
    return outcome_of(
        actions_of(call.tool, call.arguments, schema),
        result.text,
        is_error=result.is_error,
        exit_code=result.exit_code,
        failure_pattern=failure_pattern,
    )


def run_of(trajectory: Trajectory, failure_pattern: str | None = None) -> Run | None:
    """Reads a trajectory's messages, or a solution in ReAct. Any other solution is no run."""
    messages, solution = trajectory.messages or [], trajectory.solution or ""
    if trajectory.has_solution:
        if trajectory.given_steps or not is_react(solution):
            return None
        messages = list(parts_in(solution))
    tools, request = trajectory.tools, trajectory.problem
    return read_run(messages, tools=tools, failure_pattern=failure_pattern, request=request)
