"""Reads the tools on offer from their definitions, in any provider's form."""

from collections.abc import Mapping
from typing import Any

from hippostream.runs.values import as_object, first_of, listed, parsed, shallow

_GROUPS = ("tools", "functionDeclarations", "function_declarations")
_WRAPPERS = ("function", "custom", "toolSpec")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")


def tools_in(definitions: object) -> dict[str, Mapping[str, Any]]:
    """Maps each tool's name to the JSON schema of its parameters, with any annotations of MCP's."""
    tools: dict[str, Mapping[str, Any]] = {}
    for each in map(parsed, listed(definitions)):
        outer = as_object(each)
        fields = outer | as_object(first_of(outer, *_WRAPPERS))
        if group := each if isinstance(each, list) else listed(first_of(fields, *_GROUPS)):
            tools |= tools_in(group)
        elif name := each if isinstance(each, str | int) else fields.get("name"):
            hints = {"annotations": fields["annotations"]} if fields.get("annotations") else {}
            schema = as_object(parsed(first_of(fields, *_SCHEMAS))) | hints
            tools[str(name)] = as_object(shallow(schema))
        elif kind := fields.get("type"):  # the Responses API names its own tools only by a type
            tools[f"{str(kind).partition('_preview')[0].removesuffix('_use')}_call"] = {}
    return tools
