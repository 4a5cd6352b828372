"""Spans that hold a whole request and response: Google ADK's, Langfuse's and LangSmith's."""

from hippostream.runs.formats import is_message, read_parts
from hippostream.runs.formats.chat import said
from hippostream.runs.formats.exchanges import decoded, given_in, replies_in
from hippostream.runs.model import Result
from hippostream.runs.parts import Instructions, Part
from hippostream.runs.roles import role_of
from hippostream.runs.values import Fields, as_object, as_text, first_of, objects

_ADK = "gcp.vertex.agent"
_ARGUMENTS, _REQUEST = f"{_ADK}.tool_call_args", f"{_ADK}.llm_request"
_RESULT, _RESPONSE = f"{_ADK}.tool_response", f"{_ADK}.llm_response"
_LANGFUSE_OUTPUT = "langfuse.observation.output"
INPUTS = (_ARGUMENTS, _REQUEST, "langfuse.observation.input", "langsmith.input")
_OUTPUTS = (_RESULT, _RESPONSE, _LANGFUSE_OUTPUT, "langsmith.output")
_OF_A_PROVIDER = {"choices", "candidates", "generations", "role", "object"}


def kind_of(attributes: Fields) -> str | None:
    """ADK sets an empty request on a tool's span, and had no other mark of either at first."""
    if _ARGUMENTS in attributes:
        return "tool"
    if _RESULT not in attributes and {_REQUEST, _RESPONSE} & attributes.keys():
        return "llm"
    return as_text(attributes.get("langfuse.observation.type")) or None


def repeats_others(attributes: Fields) -> bool:
    """ADK adds one span for all the tools that ran at once."""
    is_merged = as_text(attributes.get("gen_ai.tool.name")).startswith("(merged")
    return is_merged or attributes.get(_ARGUMENTS) == "N/A"


def given(attributes: Fields, *, is_an_llms: bool) -> list[Part]:
    """Langfuse lists the tools that were on offer as messages, after the others."""
    request = _body(attributes, (*INPUTS, "input.value") if is_an_llms else INPUTS)
    messages = list(filter(is_message, map(_with_a_role, given_in(request))))
    offered = [message["content"] for message in messages if _describes_a_tool(message)]
    parts = read_parts([message for message in messages if not _describes_a_tool(message)])
    return [Instructions("", offered), *parts] if offered else parts


def tools(attributes: Fields) -> object:
    request = as_object(decoded(_body(attributes, (*INPUTS, "input.value"))))
    return (as_object(request.get("config")) | request).get("tools")


def replies(attributes: Fields, *, is_an_llms: bool) -> list[Part]:
    """OpenInference's `output.value` may also be the model's own words, written as JSON."""
    output = as_object(decoded(attributes.get("output.value")))
    response = _body(attributes, _OUTPUTS) or (output if output.keys() & _OF_A_PROVIDER else None)
    found = list(filter(is_message, replies_in(response)))
    if is_an_llms and not found and as_object(decoded(attributes.get(_LANGFUSE_OUTPUT))):
        return said("assistant", as_text(decoded(response)))
    return read_parts(found)


def arguments(attributes: Fields) -> str:
    value = decoded(_body(attributes, INPUTS))
    return as_text(value["input"] if as_object(value).keys() == {"input"} else value)


def result(attributes: Fields) -> Result:
    return result_in(_body(attributes, _OUTPUTS))


def result_in(output: object) -> Result:
    """LangChain's tool returns a message, which names its call."""
    value = decoded(output)
    value = value["output"] if as_object(value).keys() - {"kwargs"} == {"output"} else value
    if is_message(value) and (parts := read_parts([value])) and isinstance(parts[0], Result):
        return parts[0]
    documents = objects(as_object(value).get("documents") or value)
    texts = [as_text(first_of(each, "page_content", "pageContent")) for each in documents]
    return Result("\n".join(texts) if texts and all(texts) else as_text(value))


def _body(attributes: Fields, names: tuple[str, ...]) -> object:
    return next((v for name in names if (v := attributes.get(name)) not in (None, "", "{}")), None)


def _with_a_role(message: Fields) -> Fields:
    """Langfuse has at times put a tool's name in the place of its role."""
    is_a_result = message.get("tool_call_id") and not role_of(message)
    return message | {"role": "tool"} if is_a_result else message


def _describes_a_tool(message: Fields) -> bool:
    content = as_object(message.get("content"))
    is_a_schema = not content.keys().isdisjoint(("function", "input_schema", "parameters"))
    return message.get("role") == "tool" and is_a_schema and not message.get("tool_call_id")
