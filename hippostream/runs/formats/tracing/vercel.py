"""The Vercel AI SDK's spans, whose attributes are given the names of the GenAI conventions."""

from hippostream.runs.formats.exchanges import decoded
from hippostream.runs.values import Fields, as_text, first_of

_AROUND_THE_STEPS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")


def as_genai(attributes: Fields) -> Fields:
    """Returns the attributes to add. Those that another instrumentation has set are kept."""
    operation = as_text(attributes.get("ai.operationId"))
    if operation == "ai.toolCall":
        added = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": attributes.get("ai.toolCall.name"),
            "gen_ai.tool.call.id": attributes.get("ai.toolCall.id"),
            "gen_ai.tool.call.arguments": attributes.get("ai.toolCall.args"),
            "gen_ai.tool.call.result": decoded(attributes.get("ai.toolCall.result")),
        }
    elif operation.endswith((".doGenerate", ".doStream")):
        reply = {
            "reasoning": attributes.get("ai.response.reasoning"),
            "content": first_of(attributes, "ai.response.text", "ai.response.object"),
            "tool_calls": attributes.get("ai.response.toolCalls"),
        }
        added = {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": attributes.get("ai.prompt.messages"),
            "gen_ai.output.messages": any(reply.values()) and [reply | {"role": "assistant"}],
            "gen_ai.tool.definitions": attributes.get("ai.prompt.tools"),
        }
    elif operation in _AROUND_THE_STEPS:
        added = {
            "gen_ai.operation.name": "invoke_agent",
            "input.value": attributes.get("ai.prompt"),
        }
    else:
        return {}
    return {name: value for name, value in added.items() if value and name not in attributes}
