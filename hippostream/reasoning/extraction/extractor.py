"""HippoRAG's open extraction: the LLM lists a passage's names, and then its triples."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from weakref import WeakValueDictionary

from hippostream.database import Database
from hippostream.memory.model.document import Extraction, StoredDocument
from hippostream.memory.store.side.extractions import ExtractionCache
from hippostream.memory.write.passages import Extract
from hippostream.models import open_llm
from hippostream.models.llm import LLM, Message, Meter, PromptFailed, PromptRefused
from hippostream.models.probing import MOST_TRIES, ProbedLLM, pause_after
from hippostream.outages import retry_outages
from hippostream.reasoning import prompts
from hippostream.reasoning.extraction.reply import names_in_reply, triples_in_reply
from hippostream.schemas.fields import digest
from hippostream.schemas.triples import Triple
from hippostream.settings import Settings
from hippostream.text.words import key_of

log = logging.getLogger(__name__)


class Extractor:
    def __init__(self, llm: LLM, cache: ExtractionCache, settings: Settings) -> None:
        self._llm = ProbedLLM(llm)
        self._cache = cache
        self._max_tokens = settings.token_limit
        self._concurrency = settings.concurrency
        self._room = asyncio.Semaphore(settings.concurrency)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def extract(self, tenant: str, document: StoredDocument, text: str) -> Extraction:
        """Outages are waited out. A reply that cannot be read gives nothing, and is no error."""
        passage = f"{document.title}\n{text}" if document.title else text
        content_hash = digest(self._llm.name, passage)
        address = tenant, document.id, content_hash
        # A tenant's passages queue for its share first, so another tenant's are not behind them.
        async with self._shares.setdefault(tenant, asyncio.Semaphore(self._concurrency)):
            if cached := await retry_outages(self._cache.find, *address):
                return cached
            listed = await self._reply(prompts.names_prompt(passage))
            words = f" {key_of(passage)} "
            names = [name for name in names_in_reply(listed) if f" {key_of(name)} " in words]
            related = await self._reply(prompts.triples_prompt(passage, names))
            triples = [t for t in triples_in_reply(related) if _is_grounded(t, words)]
            found = Extraction(names=names, triples=triples)
            if not related:  # not kept, so that a rebuild tries again
                return found
            return await retry_outages(self._cache.save, *address, found)

    async def _reply(self, messages: list[Message]) -> str:
        tries = 0
        while True:
            try:
                async with self._room:
                    return await retry_outages(self._call, messages)
            except PromptFailed as failure:
                if (tries := tries + 1) == MOST_TRIES:
                    log.warning("An extraction was skipped after %d tries: %s", tries, failure)
                    return ""
                await asyncio.sleep(pause_after(tries))

    async def _call(self, messages: list[Message]) -> str:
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


@asynccontextmanager
async def extraction(database: Database, settings: Settings) -> AsyncIterator[Extract | None]:
    """The LLM's extraction, if the settings ask for it."""
    if settings.extraction != "llm":
        yield None
        return
    llm = await open_llm(settings)
    try:
        yield Extractor(llm, ExtractionCache(database, settings.namespace), settings).extract
    finally:
        await llm.close()


def _is_grounded(triple: Triple, words: str) -> bool:
    """Models invent facts, and small ones copy the prompt's example. One end may be reworded."""
    ends = key_of(triple[0]), key_of(triple[2])
    shares_a_word = (any(f" {word} " in words for word in end.split()) for end in ends)
    return any(f" {end} " in words for end in ends) and all(shares_a_word)
