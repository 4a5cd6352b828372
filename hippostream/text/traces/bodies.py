"""Spans that hold a whole request and response: Google ADK's, Langfuse's and LangSmith's."""

from hippostream.text.runs.dialects import translated
from hippostream.text.runs.exchanges import decoded, given_in, replies_in
from hippostream.text.runs.messages import is_message, read_messages
from hippostream.text.runs.parts import Result, as_object, as_text, first_of, objects
from hippostream.text.runs.roles import role_of
from hippostream.text.traces.fields import Fields

_ADK = "gcp.vertex.agent"
_ARGUMENTS, _REQUEST = f"{_ADK}.tool_call_args", f"{_ADK}.llm_request"
INPUTS = (_ARGUMENTS, _REQUEST, "langfuse.observation.input", "langsmith.input")
_OUTPUTS = (
    f"{_ADK}.tool_response",
    f"{_ADK}.llm_response",
    "langfuse.observation.output",
    "langsmith.output",
)
_OF_A_PROVIDER = {"choices", "candidates", "generations", "role", "object"}


def kind_of(attributes: Fields) -> str | None:
    """ADK sets an empty request on a tool's span, and had no other mark of either at first."""
    if _ARGUMENTS in attributes:
        return "tool"
    if f"{_ADK}.tool_response" not in attributes and {_REQUEST, _OUTPUTS[1]} & attributes.keys():
        return "llm"
    return as_text(attributes.get("langfuse.observation.type")) or None


def repeats_others(attributes: Fields) -> bool:
    """ADK adds one span for all the tools that ran at once."""
    is_merged = as_text(attributes.get("gen_ai.tool.name")).startswith("(merged")
    return is_merged or attributes.get(_ARGUMENTS) == "N/A"


def given(attributes: Fields, *others: str) -> list[Fields]:
    """Langfuse lists the tools that were on offer as messages, after the others."""
    messages = translated(given_in(_body(attributes, INPUTS + others)))
    return [m for m in messages if role_of(m) and not _describes_a_tool(m)]


def replies(attributes: Fields) -> list[Fields]:
    """OpenInference's `output.value` may also be the model's own words, written as JSON."""
    output = as_object(decoded(attributes.get("output.value")))
    response = _body(attributes, _OUTPUTS) or (output if output.keys() & _OF_A_PROVIDER else None)
    return list(filter(role_of, translated(replies_in(response))))


def arguments(attributes: Fields) -> str:
    value = decoded(_body(attributes, INPUTS))
    return as_text(value["input"] if as_object(value).keys() == {"input"} else value)


def result(attributes: Fields) -> Result:
    """LangChain's tool returns a message, which names its call."""
    value = decoded(_body(attributes, _OUTPUTS))
    value = value["output"] if as_object(value).keys() == {"output"} else value
    if is_message(value) and role_of(message := next(iter(translated([value])), {})) == "tool":
        told = (part for _, part in read_messages([message]) if isinstance(part, Result))
        return next(told, Result(""))
    documents = objects(as_object(value).get("documents") or value)
    texts = [as_text(first_of(each, "page_content", "pageContent")) for each in documents]
    return Result("\n".join(texts) if texts and all(texts) else as_text(value))


def _body(attributes: Fields, names: tuple[str, ...]) -> object:
    return next((v for name in names if (v := attributes.get(name)) not in (None, "", "{}")), None)


def _describes_a_tool(message: Fields) -> bool:
    content = as_object(message.get("content"))
    is_a_schema = not content.keys().isdisjoint(("function", "input_schema", "parameters"))
    return message.get("role") == "tool" and is_a_schema and not message.get("tool_call_id")
