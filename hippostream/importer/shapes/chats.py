"""Messages, in any dialect that the memory reads."""

from hippostream.importer.rows import Fields
from hippostream.importer.shapes.shape import Shape, has, listed, structured, take, text_of
from hippostream.memory.runs.parts import first_of

_MESSAGES = listed(
    "messages conversations traj conversation chat dialog dialogue"
    " transcript contents trajectory history turns"
)
_OUTSIDE = ("system", "tools", "functions")


def _read_chat(row: Fields) -> Fields | None:
    if has(row, ("problem",), ("solution", "steps")):
        return None
    for name in _MESSAGES:
        messages = structured(row.get(name))
        if isinstance(messages, list) and messages and isinstance(messages[0], dict):
            for used in (name, *_OUTSIDE):
                row.pop(used, None)
            problem = text_of(take(row, ("problem", "question", "task", "instruction")))
            answer = take(row, ("answer",))
            return {"messages": messages + _reply(row), "problem": problem, "answer": answer}
    return None


def _reply(row: Fields) -> list[object]:
    """A log of calls to an LLM has the last reply beside the request's messages."""
    reply = take(row, ("response", "completion")) or (row if "choices" in row else None)
    if isinstance(reply, dict) and isinstance(choices := reply.pop("choices", None), list):
        return [first_of(choice, "message") for choice in choices[:1] if isinstance(choice, dict)]
    if isinstance(reply, str):
        return [{"role": "assistant", "content": reply}]
    return [{"role": "assistant"} | reply] if isinstance(reply, dict) else []


CHAT = Shape("chat or run", lambda names: has(names, _MESSAGES), _read_chat)
