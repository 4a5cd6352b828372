"""The extra `local`, which has all that needs torch, and what is said when it is missing."""

from importlib.util import find_spec

from hippostream.errors import MissingExtra
from hippostream.settings import Settings

_LIBRARIES = ("ctranslate2", "sentence_transformers", "torch", "transformers")
_INSTALL = "`pip install 'hippostream[local]'`"

NO_LLM = (
    "There is no LLM. Set HIPPOSTREAM_LLM_URL to an OpenAI-compatible server, "
    f"or run {_INSTALL} for a small model inside the worker."
)


def has_extra() -> bool:
    return all(map(find_spec, _LIBRARIES))


def has_llm(settings: Settings) -> bool:
    return bool(settings.llm_url) or has_extra()


def require_sentence_transformers(embedder: str) -> None:
    if not has_extra():
        raise MissingExtra(
            f"Running the embedder {embedder!r} on sentence-transformers needs the extra `local`. "
            f"Run {_INSTALL}."
        )
