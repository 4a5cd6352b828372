"""The transcripts that agents and providers write in forms of their own, as plain messages."""

from collections.abc import Sequence

from hippostream.text.runs.dialects.autogen import AUTOGEN
from hippostream.text.runs.dialects.chatgpt import CHATGPT
from hippostream.text.runs.dialects.claude_code import CLAUDE_CODE
from hippostream.text.runs.dialects.codex import CODEX
from hippostream.text.runs.dialects.dialect import Dialect
from hippostream.text.runs.dialects.gemini import GEMINI
from hippostream.text.runs.dialects.inspect_ai import INSPECT_AI
from hippostream.text.runs.dialects.langchain import LANGCHAIN
from hippostream.text.runs.dialects.mini_swe_agent import MINI_SWE_AGENT
from hippostream.text.runs.dialects.openhands import OPENHANDS
from hippostream.text.runs.dialects.pydantic_ai import PYDANTIC_AI
from hippostream.text.runs.dialects.responses import RESPONSES
from hippostream.text.traces.fields import Fields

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
