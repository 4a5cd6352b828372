"""Harbor's Agent Trajectory Interchange Format, in which a step holds its calls and results."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from hippostream.runs.formats.chat import said
from hippostream.runs.formats.format import Format, Read
from hippostream.runs.parts import Instructions, Part, Words, call_of, result_of
from hippostream.runs.values import Fields, as_object, as_text, has, objects, structured, text_in

_ERROR_FLAGS = ("is_error", "tool_result_is_error")


def _claims(step: Fields) -> bool:
    return "step_id" in step and step.get("source") in ("system", "user", "agent")


def _read(steps: Sequence[Fields]) -> Read:
    for step in steps:
        if not _claims(step):
            yield step
        elif step["source"] != "agent":
            yield from said(step["source"], step.get("message"))
        elif not step.get("is_copied_context"):  # the trajectory before this one has these
            yield Words(text_in(step.get("reasoning_content")))
            yield from said("assistant", step.get("message"))
            yield from _calls_and_results(step)


def _calls_and_results(step: Fields) -> Iterator[Part]:
    calls = objects(step.get("tool_calls"))
    results = objects(as_object(step.get("observation")).get("results"))
    keys = [as_object(call.get("arguments")).get("keystrokes") for call in calls]
    if any(keys) and len(results) == 1:  # Terminus types several commands, and reads one screen
        calls = [calls[0] | {"arguments": {"keystrokes": "".join(map(as_text, keys))}}]
    for call in calls:
        yield call_of(call.get("function_name"), call.get("arguments"), call.get("tool_call_id"))
    for result in results:
        # The format has no field for a failure, so its writers put one among the extras.
        extra = as_object(step.get("extra") if len(results) == 1 else None)
        extra = extra | as_object(result.get("extra"))
        failed = any(map(extra.get, _ERROR_FLAGS)) or None
        if (call_id := result.get("source_call_id")) or result.get("content") is not None:
            yield result_of(result.get("content"), call_id, failed, extra.get("exit_code"))


def _holds_run(names: Collection[str]) -> bool:
    return has(names, ("steps",), ("schema_version",), ("agent",))


def _unpack(row: Fields) -> Fields | None:
    if not any(map(_claims, steps := objects(structured(row["steps"])))):
        return None
    for name in ("steps", "schema_version", "subagent_trajectories"):
        row.pop(name, None)
    agent = as_object(structured(row.pop("agent")))
    # Several trajectories may share a session's id, so it cannot be the run's.
    about = {"session_id": row.pop("session_id", None), "agent": agent.get("name")}
    stated = {name: value for name, value in about.items() if value}
    row["metadata"] = stated | as_object(structured(row.get("metadata")))
    own, *_ = _by_agent(steps)
    return {"messages": [Instructions("", agent.get("tool_definitions")), *own]}


def _by_agent(steps: list[Fields]) -> list[list[Fields]]:
    """Harbor keeps the steps of Claude Code's subagents among those of their parent."""
    chains: defaultdict[str | None, list[Fields]] = defaultdict(list)
    for step in steps:
        extra = as_object(step.get("extra"))
        chains[as_text(extra.get("agent_id")) if extra.get("is_sidechain") else None].append(step)
    return list(chains.values())


def _inner_runs(row: Fields) -> Iterator[Fields]:
    if _holds_run(row):
        for steps in _by_agent(objects(row["steps"]))[1:]:
            yield row | {"steps": steps, "id": None}
        for inner in objects(row.get("subagent_trajectories")):
            yield {name: row.get(name) for name in ("tenant", "data_subject")} | inner
            yield from _inner_runs(inner)


ATIF = Format(
    "ATIF trajectory", _claims, _read, holds_run=_holds_run, unpack=_unpack, inner_runs=_inner_runs
)
