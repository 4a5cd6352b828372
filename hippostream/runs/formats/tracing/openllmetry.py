"""OpenLLMetry's spans of tools, whose attributes are given the names of the GenAI conventions."""

from hippostream.runs.formats.exchanges import decoded
from hippostream.runs.formats.tracing.bodies import result_in
from hippostream.runs.values import Fields, as_object, first_of


def as_genai(attributes: Fields) -> Fields:
    """Returns the attributes to add. Its own under these names hold a whole callback's data."""
    if attributes.get("traceloop.span.kind") != "tool":
        return {}
    given = decoded(attributes.get("traceloop.entity.input"))
    # LangChain's callback has the first two of these, and a decorated function the others.
    arguments = filter(None, map(as_object(given).get, ("inputs", "input_str", "kwargs", "args")))
    result = result_in(attributes.get("traceloop.entity.output"))
    added = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": first_of(attributes, "gen_ai.tool.name", "traceloop.entity.name"),
        "gen_ai.tool.call.id": result.call_id,
        "gen_ai.tool.call.arguments": next(arguments, given),
        "gen_ai.tool.call.result": result.text,
        "error.type": result.is_error and "tool_error",
    }
    return {name: value for name, value in added.items() if value}
