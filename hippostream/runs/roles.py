"""Who speaks in a message, whatever they are called."""

from typing import Literal

from hippostream.runs.values import Fields, first_of
from hippostream.text.words import by_word

Role = Literal["user", "assistant", "call", "tool", "system"]

_NAMES: dict[Role, str] = {
    "user": "user human customer prompter",
    "assistant": "assistant gpt ai model bot agent chatgpt bing bard reasoning",
    "call": "function_call tool_call custom_tool_call tool_use web_search_call file_search_call"
    " code_interpreter_call computer_call mcp_call",
    "tool": "tool function observation environment ipython tool_response tool_result"
    " function_response function_call_output custom_tool_call_output computer_call_output",
    "system": "system developer",
}
_ROLE_OF = by_word(_NAMES)


def role_name(message: Fields) -> str:
    name = first_of(message, "role", "from", "speaker", "type")
    return str(name or "").strip().lower().replace("-", "_")


def role_of(message: Fields) -> Role | None:
    return _ROLE_OF.get(role_name(message))
