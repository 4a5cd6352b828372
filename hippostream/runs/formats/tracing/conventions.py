"""What a span says of an agent's work, in the GenAI conventions or in OpenInference's."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from hippostream.runs.formats import has_role, read_parts
from hippostream.runs.formats.chat import calls_of, said
from hippostream.runs.formats.exchanges import decoded
from hippostream.runs.formats.tracing import bodies, openllmetry, vercel
from hippostream.runs.formats.tracing.otlp import Span
from hippostream.runs.parts import Heard, Instructions, Part, Words
from hippostream.runs.prose import calls_in
from hippostream.runs.values import Fields, as_text, first_of, objects, parsed, text_in
from hippostream.runs.writing import message_of
from hippostream.schemas import Refusal
from hippostream.schemas.limits import MAX_NAME_LENGTH

Kind = Literal["llm", "tool", "agent", "foreign"]
"""An `agent` span holds others, as a chain does. A `foreign` one is not an agent's at all."""

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "call_llm", "text_completion", "generate_content"), "llm"),
    "generation": "llm",
    **dict.fromkeys(("tool", "execute_tool", "retriever", "retrieval"), "tool"),
    **dict.fromkeys(("agent", "chain", "invoke_agent", "invoke_workflow", "span"), "agent"),
}
_GIVEN = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "gen_ai.retrieval.query.text",
    "input.value",
)
_RESULTS = (
    "gen_ai.tool.call.result",
    "gen_ai.retrieval.documents",
    "gen_ai.output",
    "output.value",
)
_INSTRUCTIONS = "gen_ai.system_instructions"
_QUESTION_FIELDS = ("input", "question", "query", "task", "prompt")
_USER = """
    user.id enduser.id langfuse.user.id traceloop.association.properties.user_id
    ai.telemetry.metadata.userId
    """.split()
_SESSION = ("session.id", "gen_ai.conversation.id", "langfuse.session.id")
_AROUND_A_TOOLS_NAME = re.compile(r"\Aexecute_tool |\Atool_call \[|\]\Z")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(?:(system|user|assistant|tool)\.message|choice)")


class SpanReading(NamedTuple):
    """All of a span that a run is made from."""

    id: str
    parent: str
    start: int
    end: int
    kind: Kind
    user: str | None
    metadata: Fields
    given: list[Part]
    """What an LLM was given."""
    replies: list[Part]
    request: str | None = None
    """What an agent was asked."""
    tool: str = ""
    call_id: str | None = None
    arguments: str = ""
    result: str = ""
    failed: bool = False

    @property
    def is_named(self) -> bool:
        """Whether it says whose run this is, as the span of a web request around an agent may."""
        return bool(self.user or any(name in self.metadata for name in _SESSION))

    @property
    def has_messages(self) -> bool:
        return any(not isinstance(part, Instructions) for part in self.replies or self.given)

    def as_json(self) -> Fields:
        parts = {"given": self.given, "replies": self.replies}
        return self._asdict() | {name: list(map(message_of, parts[name])) for name in parts}


def read_span(span: Span) -> SpanReading:
    attributes = span.attributes
    attributes = attributes | vercel.as_genai(attributes) | openllmetry.as_genai(attributes)
    kind = _kind(span := span._replace(attributes=attributes))
    # The resource of a foreign span may be any service that the agent happened to call.
    about = attributes if kind == "foreign" else span.resource | attributes
    user = as_text(first_of(about, *_USER)).strip()
    if len(user) > MAX_NAME_LENGTH:
        raise Refusal("invalid_event", f"user.id may have up to {MAX_NAME_LENGTH} characters")
    metadata = {
        name: as_text(value)[:MAX_NAME_LENGTH]
        for name, value in about.items()
        if value and (name in _SESSION or name.startswith("service."))
    }
    read = SpanReading(
        span.id, span.parent, span.start, span.end, kind, user or None, metadata, [], []
    )
    match kind:
        case "llm":
            given = [*_offered(attributes), *_given(span, is_an_llms=True)]
            return read._replace(given=given, replies=_said(_replies(span)))
        case "agent":
            given = _given(span, is_an_llms=False)
            replies = read_parts(_listed(span, "gen_ai.output.messages"))
            news = _after(given, _said(replies or bodies.replies(attributes, is_an_llms=False)))
            return read._replace(given=given, replies=news, request=_request(span))
        case "tool":
            told = bodies.result(attributes)
            tool = as_text(first_of(attributes, "gen_ai.tool.name", "tool.name"))
            call_id = as_text(first_of(attributes, "gen_ai.tool.call.id", "tool.id"))
            return read._replace(
                tool=tool or _AROUND_A_TOOLS_NAME.sub("", span.name),
                call_id=call_id or told.call_id,
                arguments=as_text(first_of(attributes, *_ARGUMENTS))
                or bodies.arguments(attributes),
                result=_result(span, told.text),
                failed=span.error is not None or "error.type" in attributes or bool(told.is_error),
            )
    return read


def _kind(span: Span) -> Kind:
    attributes = span.attributes
    # An MCP server's span repeats a call that the agent's own spans have.
    is_echo = "mcp.method.name" in attributes and not first_of(attributes, *_ARGUMENTS)
    is_unfinished = attributes.get("logfire.span_type") == "pending_span"
    if span.scope == "hippostream" or is_echo or is_unfinished or bodies.repeats_others(attributes):
        return "foreign"
    named = first_of(attributes, "openinference.span.kind", "gen_ai.operation.name")
    if named := named or bodies.kind_of(attributes):
        return _KINDS.get(str(named).lower(), "foreign")
    has_output = any(name.startswith(("gen_ai.completion", "gen_ai.output")) for name in attributes)
    if has_output or any(_events(span)):
        return "llm"
    return "agent" if "input.value" in attributes else "foreign"


def _request(span: Span) -> str | None:
    value = decoded(first_of(span.attributes, "input.value", *bodies.INPUTS))
    value = first_of(value, *_QUESTION_FIELDS) if isinstance(value, dict) else value
    return value if isinstance(value, str) and value.strip() else None


def _result(span: Span, in_its_body: str) -> str:
    documents = _numbered(span.attributes, "retrieval.documents")
    retrieved = "\n".join(as_text(each.get("document.content")) for each in documents)
    error = None if span.error is None else span.attributes.get("exception.message") or span.error
    return (
        retrieved or as_text(first_of(span.attributes, *_RESULTS)) or in_its_body or as_text(error)
    )


def _offered(attributes: Fields) -> list[Part]:
    numbered: list[Any] = [
        each.get("tool.json_schema") for each in _numbered(attributes, "llm.tools")
    ]
    numbered = numbered or _numbered(attributes, "llm.request.functions")
    tools = attributes.get("gen_ai.tool.definitions") or numbered or bodies.tools(attributes)
    text = text_in([b.get("content") for b in objects(parsed(attributes.get(_INSTRUCTIONS)))])
    return [Instructions(text, tools)] if text or tools else []


def _given(span: Span, *, is_an_llms: bool) -> list[Part]:
    given = _listed(span, *_GIVEN) or [m for is_choice, m in _events(span) if not is_choice]
    prompt = first_of(span.attributes, "gen_ai.prompt", "llm.prompts.0.prompt.text")
    if not given and isinstance(prompt, str):
        return [Heard(prompt)]
    return _said(read_parts(given) or bodies.given(span.attributes, is_an_llms=is_an_llms))


def _said(parts: list[Part]) -> list[Part]:
    return [p for p in parts if not isinstance(p, Words | Heard) or p.text.strip()]


def _after(given: list[Part], state: list[Part]) -> list[Part]:
    """A graph returns its whole state, which holds what it was given."""
    if state and isinstance(state[0], Heard | Instructions) and given:
        positions = [n for n, part in enumerate(state) if part == given[-1]]
        return state[positions[-1] + 1 :] if positions else state[len(given) :]
    return state


def _replies(span: Span) -> list[Part]:
    """Of several choices, only the first is read."""
    listed = _listed(span, "gen_ai.output.messages", "gen_ai.completion")[:1]
    listed = listed or [message for is_choice, message in _events(span) if is_choice][:1]
    if not listed:
        # From the Responses API, OpenInference makes a message of each item of one reply.
        listed = _listed(span, "llm.output_messages")
        are_choices = sum(isinstance(each.get("content"), str) for each in listed) > 1
        listed = listed[:1] if are_choices else listed
    texts = "gen_ai.output", "gen_ai.completion", "llm.choices.0.completion.text", "output.value"
    if not listed and (whole := bodies.replies(span.attributes, is_an_llms=True)):
        return whole
    if listed or (output := first_of(span.attributes, *texts)) is None:
        return read_parts([message | {"role": "assistant"} for message in listed])
    is_calls = isinstance(parsed(output), list) and any(calls_in(output))
    return calls_of(output) if is_calls else said("assistant", output)


def _events(span: Span) -> Iterator[tuple[bool, Fields]]:
    """The older conventions have an event for each message. With each, whether it is a reply."""
    in_one_attribute = parsed(span.attributes.get("events"))
    for event in in_one_attribute if isinstance(in_one_attribute, list) else span.events:
        found = isinstance(event, dict) and _MESSAGE_EVENT.fullmatch(str(event.get("event.name")))
        if not found:
            continue
        body = parsed(event.get("gen_ai.event.content"))
        body = body if isinstance(body, dict) else event
        inner = parsed(body.get("message"))
        fields = inner if isinstance(inner, dict) else {"content": inner} | body
        message = {name: fields.get(name) for name in ("content", "tool_calls")}
        if any(message.values()):
            call_id = first_of(fields, "tool_call_id", "id")
            yield not found[1], message | {"role": found[1] or "assistant", "tool_call_id": call_id}


def _listed(span: Span, *names: str) -> list[Fields]:
    """Finds messages that are one attribute of JSON, or spread over numbered attributes."""
    for name in names:
        whole = parsed(span.attributes.get(name))
        if isinstance(whole, list) and all(map(has_role, whole)):
            return list(map(_without_blobs, whole))
        if numbered := _numbered(span.attributes, name):
            return list(map(_message, numbered))
    return []


def _without_blobs(message: Fields) -> Fields:
    """Their content is base64, which would be read as words."""

    def named(part: Any) -> Any:
        is_blob = isinstance(part, dict) and part.get("type") in ("blob", "binary")
        return {"type": part.get("modality") or part["type"]} if is_blob else part

    parts = message.get("parts")
    return message | {"parts": list(map(named, parts))} if isinstance(parts, list) else message


def _numbered(attributes: Fields, prefix: str) -> list[Fields]:
    items: defaultdict[int, Fields] = defaultdict(dict)
    pattern = re.compile(rf"{re.escape(prefix)}\.(\d{{1,6}})\.(.+)")
    for name, value in attributes.items():
        if found := pattern.match(name):
            field = re.sub(r"^(?:message|tool_call|message_content)\.(?:function\.)?", "", found[2])
            items[int(found[1])][field] = value
    return [items[number] for number in sorted(items)]


def _message(fields: Fields) -> Fields:
    function = {
        "name": first_of(fields, "function_call_name", "function_call.name"),
        "arguments": first_of(fields, "function_call_arguments_json", "function_call.arguments"),
    }
    blocks = [{n: each.get(n) for n in ("type", "text")} for each in _numbered(fields, "contents")]
    return {
        "role": fields.get("role") or "user",
        "content": fields.get("content") or blocks,
        "tool_calls": [function] if function["name"] else _numbered(fields, "tool_calls"),
        "tool_call_id": fields.get("tool_call_id"),
    }
