"""The transcripts that agents and providers write in forms of their own, as plain messages."""

from collections.abc import Sequence

from hippostream.runs.formats.autogen import AUTOGEN
from hippostream.runs.formats.chatgpt import CHATGPT
from hippostream.runs.formats.claude_code import CLAUDE_CODE
from hippostream.runs.formats.codex import CODEX
from hippostream.runs.formats.dialect import Dialect
from hippostream.runs.formats.gemini import GEMINI
from hippostream.runs.formats.inspect_ai import INSPECT_AI
from hippostream.runs.formats.langchain import LANGCHAIN
from hippostream.runs.formats.mini_swe_agent import MINI_SWE_AGENT
from hippostream.runs.formats.openhands import OPENHANDS
from hippostream.runs.formats.pydantic_ai import PYDANTIC_AI
from hippostream.runs.formats.responses import RESPONSES
from hippostream.runs.traces.fields import Fields

# An agent's dialect may wrap a provider's, so the providers come last.
_DIALECTS = (
    CLAUDE_CODE,
    CODEX,
    OPENHANDS,
    AUTOGEN,
    CHATGPT,
    LANGCHAIN,
    PYDANTIC_AI,
    MINI_SWE_AGENT,
    INSPECT_AI,
    GEMINI,
    RESPONSES,
)


def dialect_of(*records: Fields) -> Dialect | None:
    return next((dialect for dialect in _DIALECTS if any(map(dialect.claims, records))), None)


def translated(records: Sequence[Fields]) -> Sequence[Fields]:
    for dialect in _DIALECTS:
        if any(map(dialect.claims, records)):
            records = list(dialect.translate(records))
    return records
