"""JSON Schema and AsyncAPI files, made from the models. `scripts/schemas` writes them."""

from pathlib import Path
from typing import Any

import orjson
from pydantic import BaseModel

from hippostream.schemas import (
    Answer,
    Document,
    Event,
    Feedback,
    Problem,
    Receipt,
    Retraction,
    RunPiece,
    Topics,
    Trajectory,
    WrittenLesson,
)

FOLDER = Path(__file__).parent / "generated"

_TOPICS = Topics("{namespace}")
_MODELS: dict[str, type[BaseModel]] = {
    _TOPICS.trajectories: Trajectory,
    _TOPICS.documents: Document,
    _TOPICS.feedback: Feedback,
    _TOPICS.retractions: Retraction,
    _TOPICS.lessons: WrittenLesson,
    _TOPICS.problems: Problem,
    _TOPICS.answers: Answer,
    _TOPICS.receipts: Receipt,
}
_DEAD_LETTER = {
    "description": "A refused record, with its key, value and headers unchanged.",
    "contentType": "application/octet-stream",
    "headers": {
        "type": "object",
        "properties": {
            f"hippostream.{name}": {"type": "string"}
            for name in (
                "code",
                "message",
                "topic",
                "partition",
                "offset",
                "timestamp",
                "omitted_bytes",
            )
        },
    },
}


def generate() -> dict[str, bytes]:
    """Each file's name and content."""
    models: list[type[BaseModel]] = [*_MODELS.values(), RunPiece]
    documents = {_file_name(model): _json_schema(model) for model in models}
    documents["asyncapi.json"] = _asyncapi()
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    return {name: orjson.dumps(document, option=options) for name, document in documents.items()}


def _file_name(model: type[BaseModel]) -> str:
    return f"{model.__name__.lower()}.schema.json"


def _json_schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(
        mode="validation" if issubclass(model, Event) else "serialization"
    )
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _message(model: type[BaseModel]) -> dict[str, Any]:
    return {"payload": {"$ref": f"./{_file_name(model)}"}}


def _asyncapi() -> dict[str, Any]:
    messages = {topic: _message(model) for topic, model in _MODELS.items()}
    channels, operations = {}, {}
    for topic, message in {**messages, _TOPICS.dead_letters: _DEAD_LETTER}.items():
        name = topic.rpartition(".")[2]
        action = "receive" if topic in _TOPICS.inputs else "send"
        channels[name] = {
            "address": topic,
            "parameters": {"namespace": {"default": "hippostream"}},
            "messages": {"event": message}
            | ({"piece": _message(RunPiece)} if topic == _TOPICS.trajectories else {}),
        }
        operations[f"{action}-{name}"] = {
            "action": action,
            "channel": {"$ref": f"#/channels/{name}"},
        }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "hippostream", "version": "1"},
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "127.0.0.1:19092", "protocol": "kafka"}},
        "channels": channels,
        "operations": operations,
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file_name, content in generate().items():
        (FOLDER / file_name).write_bytes(content)
