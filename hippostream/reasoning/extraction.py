"""HippoRAG's open extraction: the LLM lists a passage's names, and then its triples."""

import asyncio
import logging
from contextlib import aclosing

from hippostream.memory.graph.document import Extraction
from hippostream.memory.graph.extractions import ExtractionCache
from hippostream.memory.graph.words import key_of
from hippostream.models.llm import LLM, Message, Meter, PromptRefused
from hippostream.outages import outlast
from hippostream.reasoning import prompts
from hippostream.reasoning.extraction_reply import names_in_reply, triples_in_reply
from hippostream.schemas.fields import digest
from hippostream.schemas.triples import Triple
from hippostream.settings import Settings

log = logging.getLogger(__name__)


class Extractor:
    def __init__(self, llm: LLM, cache: ExtractionCache, settings: Settings) -> None:
        self._llm = llm
        self._cache = cache
        self._max_tokens = settings.max_tokens
        self._room = asyncio.Semaphore(settings.concurrency)

    async def extract(self, tenant: str, title: str | None, text: str) -> Extraction:
        """Outages are waited out. A reply that cannot be read gives nothing, and is no error."""
        passage = f"{title}\n{text}" if title else text
        content_hash = digest(self._llm.name, passage)
        async with self._room:
            if cached := await outlast(lambda: self._cache.find(tenant, content_hash)):
                return cached
            listed = await outlast(lambda: self._reply(prompts.names_prompt(passage)))
            words = f" {key_of(passage)} "
            names = [name for name in names_in_reply(listed) if f" {key_of(name)} " in words]
            related = await outlast(lambda: self._reply(prompts.triples_prompt(passage, names)))
            triples = [t for t in triples_in_reply(related) if _is_grounded(t, words)]
            extraction = Extraction(names=names, triples=triples)
            if not related:  # not kept, so that a rebuild tries again
                return extraction
            return await outlast(lambda: self._cache.save(tenant, content_hash, extraction))

    async def _reply(self, messages: list[Message]) -> str:
        """What the LLM says after its thinking."""
        try:
            async with aclosing(self._llm.stream(messages, self._max_tokens, Meter())) as chunks:
                reply = "".join([chunk.text async for chunk in chunks])
        except PromptRefused as refusal:
            log.warning("An extraction was skipped: %s", refusal)
            return ""
        said = reply.rpartition("</think>")[2].partition("<think>")[0].strip()
        if not said:
            log.warning(
                "An extraction got no reply. If the LLM thinks, raise HIPPOSTREAM_MAX_TOKENS."
            )
        return said


def _is_grounded(triple: Triple, words: str) -> bool:
    """Models invent facts, and small ones copy the prompt's example. One end may be reworded."""
    ends = key_of(triple[0]), key_of(triple[2])
    shares_a_word = (any(f" {word} " in words for word in end.split()) for end in ends)
    return any(f" {end} " in words for end in ends) and all(shares_a_word)
