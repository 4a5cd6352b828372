"""Embedders and LLMs."""

import json

from hippostream.errors import MissingExtra
from hippostream.models.extra import NO_LLM, has_llm
from hippostream.models.llm import LLM
from hippostream.settings import DEFAULT_LOCAL_MODEL, Settings


async def open_llm(settings: Settings) -> LLM:
    """The LLM that the settings name. Only the libraries that it needs are imported."""
    if not has_llm(settings):
        raise MissingExtra(NO_LLM)
    if settings.llm_url:
        from hippostream.models.remote import RemoteLLM

        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
        parameters = json.loads(settings.llm_parameters or "{}")
        if settings.llm_reasoning_effort:
            parameters["reasoning_effort"] = settings.llm_reasoning_effort
        return await RemoteLLM.connect(
            settings.llm_url, settings.llm_model, key, settings.llm_timeout_s, parameters
        )

    from hippostream.models.local import LocalLLM

    return await LocalLLM.load(settings.llm_model or DEFAULT_LOCAL_MODEL)
