"""The saved state of an AutoGen team or agent, and the result of a chat in version 0.2."""

from hippostream.importer.shape import Shape, has, structured, take
from hippostream.runs.formats import translated
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_object, objects

_STATES = ("agent_states", "message_thread", "llm_context", "inner_team_state", "agent_state")


def _read_state(row: Fields) -> Fields | None:
    if "chat_history" in row:
        messages = _from_the_users_side(objects(structured(row["chat_history"])))
    else:
        messages = _thread(row) or _context(row)
    if not messages:
        return None
    for name in (*_STATES, "chat_history", "type", "version", "summary"):
        take(row, (name,))
    return {"messages": list(translated(messages))}


def _thread(state: Fields) -> list[Fields]:
    """A team's manager has all that was said. Each agent's own state repeats a part of it."""
    inner = [*as_object(state.get("agent_states")).values(), state.get("inner_team_state")]
    threads = (_thread(each) for each in objects(inner))
    return objects(state.get("message_thread")) or max(threads, key=len, default=[])


def _context(state: Fields) -> list[Fields]:
    agent = as_object(state.get("agent_state")) or state
    return objects(as_object(agent.get("llm_context")).get("messages"))


def _from_the_users_side(history: list[Fields]) -> list[Fields]:
    """Whoever began the chat has written it down, and calls itself the assistant."""
    if not history or history[0].get("role") != "assistant":
        return history
    opener = history[0].get("name")

    def role(message: Fields) -> object:
        if message.get("role") not in ("user", "assistant") or message.get("tool_calls"):
            return message.get("role")
        is_own = message.get("name") == opener if opener else message["role"] == "assistant"
        return "user" if is_own and not message.get("function_call") else "assistant"

    return [message | {"role": role(message)} for message in history]


AUTOGEN_STATE = Shape(
    "AutoGen run",
    lambda names: has(names, _STATES) or has(names, ("chat_history",), ("cost", "chat_id")),
    _read_state,
)
