"""Writes parts and runs as plain messages, which is the form in which they are published."""

from hippostream.runs.model import Call, Result, Run
from hippostream.runs.own_advice import CLOSING, OPENING
from hippostream.runs.parts import CallInText, Heard, Instructions, Part, Unplaced, Words
from hippostream.runs.values import Fields, shallow


def messages_of(run: Run) -> list[Fields]:
    """Returns messages that are read as this run again, and that hold nothing else."""
    called = {step.call.tool for step in run.steps if step.call}
    tools = [{"name": n, "parameters": s} if n in called else n for n, s in run.tools.items()]
    parts: list[Part] = [Instructions(run.instructions, tools or None), Heard(run.request)]
    parts += (Heard(f"{OPENING}{advice}{CLOSING}") for advice in run.advice)
    results: list[Part] = []
    for number, step in enumerate(run.steps):
        if not step.is_parallel:
            parts += results
            results = []
        parts += [*map(Heard, step.heard), *map(Words, step.words)]
        if call := step.call:
            parts.append(Call(call.tool, call.arguments, str(number), call.written))
        if step.result:
            results.append(step.result._replace(call_id=str(number)))
    messages = map(message_of, [*parts, *results, *map(Heard, run.heard)])
    return [message for message in messages if len(message) > 1]


def message_of(part: Part) -> Fields:
    match part:
        case Heard(text):
            return _stated(role="user", content=text)
        case Words(text):  # unlike a reply's content, this field is not searched for calls
            return _stated(role="assistant", reasoning=text)
        case Instructions(text, tools):
            return _stated(role="system", content=text, tools=tools and shallow(tools))
        case Unplaced(name):
            return _stated(role="system", unplaced=name)
        case Result(text, call_id, is_error, exit_code, outcome):
            flags = _stated(is_error=is_error, exit_code=exit_code, call_outcome=outcome)
            return _stated(role="tool", tool_call_id=call_id) | {"content": text} | flags
        case Call(tool, arguments, call_id, written):
            call = _stated(name=tool, arguments=shallow(arguments), id=call_id, written=written)
            call |= _stated(in_text=isinstance(part, CallInText) or None)
            return {"role": "assistant", "tool_calls": [call]}


def _stated(**fields: object) -> Fields:
    return {name: value for name, value in fields.items() if value not in (None, "")}
