"""A conversation in ChatGPT's export: a tree, in which each edit or retry began a branch."""

from hippostream.errors import Refusal
from hippostream.importer.shape import Shape, has, structured, take
from hippostream.runs.formats import translated
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_object, objects

_LABELS = ("title", "default_model_slug")


def _read_conversation(row: Fields) -> Fields | None:
    nodes = as_object(structured(row["mapping"]))
    if not any("message" in as_object(node) for node in nodes.values()):
        return None
    del row["mapping"]
    row["id"] = take(row, ("conversation_id", "id"))
    row["metadata"] = {name: row.pop(name) for name in _LABELS if name in row}
    branch = _branch(nodes, str(take(row, ("current_node",))))
    return {"messages": list(translated(objects([node.get("message") for node in branch])))}


def _branch(nodes: Fields, shown: str) -> list[Fields]:
    """The one that was last shown, or else the one that was last written."""
    if shown not in nodes:
        parents = {str(as_object(node).get("parent")) for node in nodes.values()}
        shown = next((name for name in reversed(nodes) if name not in parents), next(iter(nodes)))
    branch: dict[str, Fields] = {}
    while shown in nodes:
        if shown in branch:
            raise Refusal("invalid_event", "the conversation's messages are each other's parents")
        branch[shown] = as_object(nodes[shown])
        shown = str(branch[shown].get("parent"))
    return list(reversed(branch.values()))


CHATGPT_CONVERSATION = Shape(
    "ChatGPT conversation",
    lambda names: has(names, ("mapping",), ("current_node", "conversation_id", "title")),
    _read_conversation,
)
