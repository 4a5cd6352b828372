"""Runs kept as a list of thoughts, actions and observations, as SWE-agent keeps them."""

from itertools import takewhile
from typing import Any

from hippostream.importer.shape import RowShape
from hippostream.runs.formats import is_message, read_parts
from hippostream.runs.parts import Heard, Instructions
from hippostream.runs.prose import calls_in
from hippostream.runs.values import Fields, as_text, first_of, has, listed, parsed, structured, take

_ACTIONS = ("trajectory", "steps")
_ACTION = ("action", "tool", "tool_name", "tool_call", "tool_calls", "command")
_ARGUMENTS = ("action_input", "tool_input", "arguments", "args", "input", "parameters")
_AROUND_THE_ISSUE = (("ISSUE:", "\nINSTRUCTIONS:"), ("<pr_description>", "</pr_description>"))
_DEMONSTRATION = "Here is a demonstration"


def _read_actions(row: Fields) -> Fields | None:
    name = next(name for name in _ACTIONS if name in row)
    steps = structured(row[name])
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        return None
    is_a_chat = name == "steps" and all("role" in m and is_message(m) for m in steps)
    if not is_a_chat and not any(_is_an_action(step) for step in steps):
        return None
    del row[name]
    if is_a_chat:
        return {"messages": steps, "problem": _problem(row)}
    messages = [{"role": "user", "content": _problem(row)}]
    messages += (each for step in steps for each in _messages(step))
    info = row.pop("info", None)
    if isinstance(info, dict) and "resolved" in info:
        row.setdefault("resolved", info["resolved"])
    return {"messages": messages, "answer": take(row, ("final_answer", "answer"))}


def _is_an_action(step: Fields) -> bool:
    return "role" not in step and has(step, _ACTION)


def _messages(step: Fields) -> list[Fields]:
    thought = first_of(step, "thought", "reasoning", "response", "final_answer")
    calls = _calls(step)
    reply = {"role": "assistant", "content": thought, "tool_calls": calls}
    result = first_of(step, "observation", "result", "output", "obs", "tool_output", "error")
    return [reply, {"role": "tool", "content": result}] if calls else [reply]


def _calls(step: Fields) -> list[Any]:
    action = first_of(step, *_ACTION)
    if any(calls_in(action)):
        return listed(parsed(action))
    if not (written := as_text(action).strip()):
        return []
    if arguments := first_of(step, *_ARGUMENTS):
        return [{"name": written, "arguments": arguments}]
    tool, rest = [*written.split(maxsplit=1), ""][:2]
    return [{"name": tool, "arguments": rest}]


def _problem(row: Fields) -> Any:
    """The issue itself, without the instructions that its prompt wraps it in."""
    config, history = parsed(row.pop("replay_config", None)), row.pop("history", None)
    statement = config.get("problem_statement") if isinstance(config, dict) else None
    given = take(row, ("problem", "problem_statement", "question", "task", "instruction"))
    if found := given or (first_of(statement, "text") if isinstance(statement, dict) else None):
        return found
    parts = read_parts(history if isinstance(history, list) else [])
    asked = takewhile(lambda part: isinstance(part, Heard | Instructions), parts)
    opening = [part.text.strip() for part in asked if isinstance(part, Heard)]
    text = "\n\n".join(said for said in opening if not said.startswith(_DEMONSTRATION))
    for opener, closer in _AROUND_THE_ISSUE:
        issue, is_closed, _ = text.partition(opener)[2].partition(closer)
        if is_closed:
            return issue.strip()
    return text


ACTIONS = RowShape(
    "agent's actions",
    lambda names: has(names, _ACTIONS[:1]) or has(names, _ACTIONS, ("problem", "question", "task")),
    _read_actions,
)
