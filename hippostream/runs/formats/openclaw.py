"""The entries of an OpenClaw session, which are those of the pi agent that it is built on."""

import re
from collections.abc import Callable, Iterator, Sequence

from hippostream.runs.formats.chat import calls_of, said
from hippostream.runs.formats.format import Format, LogLine, Read
from hippostream.runs.model import Result
from hippostream.runs.parts import Heard, Part, result_of, unknown
from hippostream.runs.values import Fields, as_object, as_text, listed, objects, text_in, type_of

# OpenClaw tells the model who wrote, where and when.
_ENVELOPE = re.compile(
    r"^[\w ]{1,60} \(untrusted[^)\n]{0,60}\):\s*+```json\n.*?(?:^```\s*|\Z)"
    r"|^\[message_id: [^\]\n]{1,200}\]",
    re.DOTALL | re.MULTILINE,
)
_STAMP = re.compile(r"\A\[[^\]\n]{0,200}\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\]\n]{0,40}\] ")
_NOT_RUN = ("Skipped due to queued user message", "[openclaw] missing tool result")


def _is_header(entry: Fields) -> bool:
    return entry.get("type") == "session" and "id" in entry and "cwd" in entry


def _claims(entry: Fields) -> bool:
    if "role" in entry:
        blocks = objects(entry.get("content")) if entry["role"] == "assistant" else []
        return entry["role"] == "toolResult" or "toolCall" in map(type_of, blocks)
    is_a_message = entry.get("type") == "message" and "role" in as_object(entry.get("message"))
    return is_a_message or _is_header(entry)


def _last_branch(entries: Sequence[Fields]) -> list[Fields]:
    """The entries are a tree. One whose parent is not known follows the entry before it."""
    positions: dict[str, int] = {}
    parents = []
    for position, entry in enumerate(entries):
        parents.append(positions.get(str(entry.get("parentId")), position - 1))
        positions[as_text(entry.get("id"))] = position
    branch, position = [], len(entries) - 1
    while position >= 0:
        branch.append(entries[position])
        position = parents[position]
    return branch[::-1]


def _read(entries: Sequence[Fields]) -> Read:
    messages = [as_object(entry.get("message")) or entry for entry in _last_branch(entries)]
    answered = {as_text(message.get("toolCallId")) for message in messages}
    for message in messages:
        match message.get("role"):
            case "toolResult":
                yield _result(message)
            case "assistant" if message.get("model") == "delivery-mirror":
                continue  # it repeats a reply as it was sent to the channel
            case "assistant" if "tool_calls" not in message:
                yield from _reply(message, answered)
            case "user":
                yield from map(_without_envelope, said("user", message.get("content")))
            case "assistant" | "tool" | "system":
                yield message
            case other:  # such as a summary, or a command that the user ran
                yield from unknown(str(other or type_of(message)))


def _reply(message: Fields, answered: set[str]) -> Iterator[Part]:
    was_cut_off = message.get("stopReason") in ("aborted", "error")
    for block in listed(message.get("content")):
        if type_of(as_object(block)) != "toolCall":
            yield from said("assistant", [block])
        elif not was_cut_off or as_text(block.get("id")) in answered:
            yield from calls_of(block)


def _without_envelope(part: Part) -> Part:
    if not isinstance(part, Heard):
        return part
    return Heard(_STAMP.sub("", _ENVELOPE.sub("", part.text).strip()))


def _result(message: Fields) -> Result:
    details, content = as_object(message.get("details")), message.get("content")
    failed = bool(message.get("isError")) or details.get("status") == "error" or None
    result = result_of(content, message.get("toolCallId"), failed, details.get("exitCode"))
    return result._replace(outcome="not_run") if text_in(content).startswith(_NOT_RUN) else result


def _sessions() -> Callable[[Fields], LogLine | None]:
    run_id = None

    def sort(entry: Fields) -> LogLine | None:
        nonlocal run_id
        run_id = f"openclaw/{entry['id']}" if _is_header(entry) else run_id
        # Even an entry that only keeps the books is a link in the tree.
        kept = {name: entry.get(name) for name in ("type", "id", "parentId", "cwd")}
        is_an_entry = "type" in entry and "role" not in entry
        return (
            LogLine(run_id, run_id, entry if "message" in entry else kept) if is_an_entry else None
        )

    return sort


OPENCLAW = Format("OpenClaw session", _claims, _read, sessions=_sessions)
