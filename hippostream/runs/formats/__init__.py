"""Reads a transcript in any format into typed parts."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from hippostream.runs.formats import chat
from hippostream.runs.formats.atif import ATIF
from hippostream.runs.formats.autogen import AUTOGEN
from hippostream.runs.formats.chatgpt import CHATGPT
from hippostream.runs.formats.claude_code import CLAUDE_CODE
from hippostream.runs.formats.cline import CLINE
from hippostream.runs.formats.codex import CODEX
from hippostream.runs.formats.copilot_cli import COPILOT_CLI
from hippostream.runs.formats.format import Format
from hippostream.runs.formats.gemini import GEMINI
from hippostream.runs.formats.gemini_cli import GEMINI_CLI
from hippostream.runs.formats.inspect_ai import INSPECT_AI
from hippostream.runs.formats.langchain import LANGCHAIN
from hippostream.runs.formats.mini_swe_agent import MINI_SWE_AGENT
from hippostream.runs.formats.openclaw import OPENCLAW
from hippostream.runs.formats.openhands import OPENHANDS
from hippostream.runs.formats.pydantic_ai import PYDANTIC_AI
from hippostream.runs.formats.responses import RESPONSES
from hippostream.runs.formats.tau2 import TAU2
from hippostream.runs.formats.vercel import VERCEL
from hippostream.runs.model import Call, Result
from hippostream.runs.parts import Part
from hippostream.runs.roles import role_name, role_of
from hippostream.runs.values import Fields
from hippostream.schemas import Refusal

# An agent's format may wrap a provider's, so the providers come last. What is left is plain chat.
FORMATS = (
    CLAUDE_CODE,
    CODEX,
    GEMINI_CLI,
    COPILOT_CLI,
    OPENCLAW,
    ATIF,
    OPENHANDS,
    AUTOGEN,
    CHATGPT,
    LANGCHAIN,
    PYDANTIC_AI,
    MINI_SWE_AGENT,
    CLINE,
    VERCEL,
    TAU2,
    INSPECT_AI,
    GEMINI,
    RESPONSES,
)


def read_parts(messages: Sequence[Any]) -> list[Part]:
    """Parts that have been read already may stand among the messages."""
    for number, message in enumerate(messages):
        if not isinstance(message, dict) and not isinstance(message, Part):
            raise Refusal("invalid_event", f"messages.{number} must be an object with a role")
    return list(_read(messages, FORMATS, messages))


def format_of(*records: Fields, among: Sequence[Format] = FORMATS) -> Format | None:
    return next((each for each in among if any(map(each.claims, records))), None)


def is_message(value: object) -> bool:
    return isinstance(value, dict) and bool(role_of(value) or format_of(value))


def has_role(value: object) -> bool:
    """Whether it is meant as a message, although its role may be unknown."""
    return isinstance(value, dict) and bool(role_name(value) or format_of(value))


def stands_alone(message: object, among: Sequence[Format] = FORMATS) -> bool:
    """Whether a message is read alike in any transcript, and changes no other's reading."""
    if not isinstance(message, dict):
        return False
    return (format_of(message, among=among) or chat).stands_alone(message)


def format_by_replies(message: object) -> Format | None:
    """Gives the format that the message shows, if that can be read from one reply to the next."""
    found = format_of(message) if isinstance(message, dict) else None
    if not found or not found.goes_by_replies:
        return None
    return found if stands_alone(message, FORMATS[FORMATS.index(found) + 1 :]) else None


def awaits_results(reply: Sequence[Any]) -> bool:
    """A call that the provider runs itself comes with its result."""
    parts = read_parts(reply)
    return sum(isinstance(p, Call) for p in parts) > sum(isinstance(p, Result) for p in parts)


def _read(
    records: Iterable[Any], formats: Sequence[Format], transcript: Sequence[Any]
) -> Iterator[Part]:
    for are_unread, alike in groupby(records, lambda record: isinstance(record, dict)):
        group = list(alike)
        if not are_unread:
            yield from group
        elif found := format_of(*group, among=formats):
            yield from _read(found.read(group), formats[formats.index(found) + 1 :], transcript)
        else:
            yield from chat.read(group, transcript)
