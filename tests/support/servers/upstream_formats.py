"""One reply as each API sends it: whole, and as the events of a stream."""

import json
import uuid
from itertools import count


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _completion(text, calls):
    message = {"role": "assistant", "content": text}
    for call in calls:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        made = {"id": call.id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(made)
    return {
        "id": _id("chatcmpl"),
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
        ],
        "usage": {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 12},
    }


def _completion_events(whole):
    [choice] = whole["choices"]
    head = whole | {"object": "chat.completion.chunk", "usage": None}

    def chunk(finish_reason=None, **delta):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk(role="assistant")
    if text := choice["message"]["content"]:
        yield from (chunk(content=half) for half in _halves(text))
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        opened = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        yield chunk(tool_calls=[opened])
        for half in _halves(call["function"]["arguments"]):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": half}}])
    yield chunk(choice["finish_reason"])
    yield head | {"choices": [], "usage": whole["usage"]}
    yield "[DONE]"


def _response(text, calls):
    done = {"status": "completed"}
    part = {"type": "output_text", "text": text, "annotations": []}
    said = {"type": "message", "id": _id("msg"), "role": "assistant", "content": [part]}
    made = [
        {"type": "function_call", "id": _id("fc"), "call_id": c.id, "name": c.name}
        | {"arguments": json.dumps(c.arguments)}
        for c in calls
    ]
    return done | {
        "id": _id("resp"),
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "output": [item | done for item in made or [said]],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 9,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": 3,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 12,
        },
    }


def _response_events(whole):
    numbers = count()

    def event(kind, **fields):
        return {"type": f"response.{kind}", "sequence_number": next(numbers), **fields}

    yield event("created", response=whole | {"output": [], "status": "in_progress", "usage": None})
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
        yield event("output_item.added", output_index=index, item=item | empty)
        for part in item.get("content", ()):
            at |= {"content_index": 0}
            yield event("content_part.added", part=part | {"text": ""}, **at)
            for half in _halves(part["text"]):
                yield event("output_text.delta", delta=half, logprobs=[], **at)
            yield event("output_text.done", text=part["text"], logprobs=[], **at)
            yield event("content_part.done", part=part, **at)
        if arguments := item.get("arguments"):
            for half in _halves(arguments):
                yield event("function_call_arguments.delta", delta=half, **at)
            yield event(
                "function_call_arguments.done", arguments=arguments, name=item["name"], **at
            )
        yield event("output_item.done", output_index=index, item=item)
    yield event("completed", response=whole)


def _message(text, calls):
    thought = {"type": "thinking", "thinking": "", "signature": _id("signed")}
    made = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in calls]
    return {
        "id": _id("msg"),
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [thought, *(made or [{"type": "text", "text": text}])],
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 9, "output_tokens": 3},
    }


def _message_events(whole):
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "tool_use":
            empty, halves = {"input": {}}, _halves(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves]
        elif block["type"] == "text":
            empty = {"text": ""}
            deltas = [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
        else:
            empty = {"signature": ""}
            deltas = [{"type": "signature_delta", "signature": block["signature"]}]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    stopped = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stopped, "usage": {"output_tokens": 3}}
    yield {"type": "message_stop"}


def gemini_chunk(text, calls):
    parts = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in calls]
    content = {"role": "model", "parts": parts or [{"text": text}]}
    return {"candidates": [{"content": content, "finishReason": "STOP"}]}


FORMATS = {
    "chat/completions": (_completion, _completion_events),
    "responses": (_response, _response_events),
    "messages": (_message, _message_events),
}
