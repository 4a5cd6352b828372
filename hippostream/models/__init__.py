"""Embedders and LLMs."""

from hippostream.models.llm import LLM
from hippostream.settings import DEFAULT_LOCAL_MODEL, Settings


async def open_llm(settings: Settings) -> LLM:
    """The LLM that the settings name. Only the libraries that it needs are imported."""
    if settings.llm_url:
        from hippostream.models.remote import RemoteLLM

        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
        return await RemoteLLM.connect(
            settings.llm_url, settings.llm_model, key, settings.llm_timeout_s
        )

    from hippostream.models.local import LocalLLM

    return await LocalLLM.load(settings.llm_model or DEFAULT_LOCAL_MODEL)
