"""Finds what is new in a run of the proxy, masks it, and hands it to the outbox in pieces."""

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, NoReturn
from weakref import WeakValueDictionary

from cachetools import LRUCache, TTLCache

from hippostream.advice.following import RunCache
from hippostream.errors import HippostreamError, Refusal
from hippostream.memory import Memory
from hippostream.memory.store.side.bookmarks import Bookmark
from hippostream.privacy.redaction import KnownSecrets
from hippostream.privacy.vocabulary import PLAIN_WORDS, words_in
from hippostream.proxy.apis.api import Json
from hippostream.proxy.masking import Masked, masked
from hippostream.proxy.outbox import MOST_BYTES, RETRY_AFTER_S, Outbox, Waiting, if_redis_answers
from hippostream.proxy.pieces import PieceMaker, fitted_tools, unrecorded
from hippostream.proxy.session import Session
from hippostream.proxy.transcript import TranscriptEntry, id_of_part, with_ids
from hippostream.runs.formats import awaits_results
from hippostream.runs.values import as_text
from hippostream.schemas.fields import digest, now_ms
from hippostream.settings import Settings
from hippostream.telemetry.metrics import PROXY_RUNS

log = logging.getLogger(__name__)

_MOST_RUNS = 10_000
_THREADS_A_TENANT = 2
_REMEMBERED_S = 600
_MOST_ENTRIES_INLINE, _MOST_CHARS_INLINE = 64, 2**15  # more are masked in a thread

_Conversation = tuple[str, str, str]


@dataclass
class _Place:
    """A bookmark, with what the gateway that made it knows besides."""

    bookmark: Bookmark
    is_shared: bool = False
    """Whether Redis has taken the bookmark."""
    unsafe: Sequence[Waiting] = ()
    """The pieces before it that only this gateway may have."""
    prompt_words: frozenset[str] = frozenset()
    """Those that the part's pieces have named."""


@dataclass(frozen=True)
class _Exchange:
    """A request and its reply, if that came whole."""

    asked: Session
    session: Session
    unkept: Sequence[TranscriptEntry] = ()
    """These entries are masked even if they have been recorded."""

    @property
    def goes_on(self) -> bool:
        replied = self.session.transcript[len(self.asked.transcript) :]
        return awaits_results([each.said for each in replied])


class Recorder:
    def __init__(self, memory: Memory, outbox: Outbox, settings: Settings) -> None:
        self._memory, self._outbox, self._settings = memory, outbox, settings
        self._bookmarks, self._redactor = memory.runs.bookmarks, memory.redactor
        self._turns = WeakValueDictionary[_Conversation, asyncio.Lock]()
        self._threads = WeakValueDictionary[str, asyncio.Semaphore]()
        self._places = TTLCache[tuple[_Conversation, str], _Place](_MOST_RUNS, _REMEMBERED_S)
        self._secrets = RunCache[KnownSecrets](lambda known: 1024 + sum(map(len, known)))
        self._prompts = RunCache[frozenset[str]](lambda words: 1024 + 256 * len(words))
        self._tools = TTLCache[str, Any](256, _REMEMBERED_S)
        self._put_off = LRUCache[_Conversation, _Exchange](MOST_BYTES, lambda e: e.session.size)

    async def record(
        self, asked: Session, session: Session, unkept: Sequence[TranscriptEntry] = ()
    ) -> Masked | None:
        """`session` is `asked` with its reply. What is returned has the `unkept` entries too."""
        exchange = _Exchange(asked, session, unkept)
        try:
            if session.is_a_run and await self._can_take(exchange):
                return await self._add(exchange, *_mark(asked))
            return await self._masked(session, [*unkept], [], None) if unkept else None
        except Refusal as refusal:
            PROXY_RUNS.labels("lost").inc()
            log.warning("The run %r was not recorded: %s.", session.run_id, refusal)
            return None

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(RETRY_AFTER_S)
            await self._take_up()

    async def aclose(self) -> None:
        await self._take_up()
        for session in (each.session for each in self._put_off.values()):
            session.source_id = session.source_id or id_of_part(session.run_id, session.part[:12])
        await self._take_up()
        if lost := len(self._put_off):
            log.warning("%d runs were not recorded, as Kafka did not take them.", lost)

    async def _take_up(self) -> None:
        await asyncio.gather(*(self.record(e.asked, e.session) for e in self._put_off.values()))

    async def _can_take(self, exchange: _Exchange) -> bool:
        """While Redis is away a named run waits, as it might take the place of another part.

        Only a run's latest request waits, so the run is then published whole.
        """
        session = exchange.session
        async with if_redis_answers(self._settings.timings):
            await session.find_source_id(self._memory)
            if session.told is None:
                noted = await self._memory.runs.get(session.tenant, session.run_id)
                session.told = noted.told if noted else {}
        waiting = self._put_off.get(conversation := _conversation(session), exchange)
        if len(waiting.session.transcript) > len(session.transcript):
            return False
        self._put_off.pop(conversation, None)
        if session.source_id and not self._outbox.is_full:
            return True
        count = len(self._put_off) + 1
        with suppress(ValueError):  # it is too large
            self._put_off[conversation] = exchange
        PROXY_RUNS.labels("lost").inc(count - len(self._put_off))
        return False

    async def _add(self, exchange: _Exchange, recorded: int = 0, name: str = "") -> Masked:
        """Goes on from the bookmark of that name, if there is one."""
        session, conversation = exchange.session, _conversation(exchange.session)
        async with self._turns.setdefault(conversation, asyncio.Lock()):
            if not (before := await self._place_at(session, name)):
                before, recorded = _Place(Bookmark(now_ms())), 0
            safe, place = await self._grow(exchange, before, recorded)
            names = _names_after(exchange)
            self._places.update({(conversation, each): place for each in names})

        with suppress(HippostreamError):
            is_still_there = await self._bookmarks.add(
                session.tenant,
                session.source_id,
                dict.fromkeys(names, place.bookmark),
                after=name,
                alone=safe.is_rewritten,
                unpublished=[each.timed for each in place.unsafe],
            )
            for each in place.unsafe:
                each.is_safe = True
            place.unsafe, place.is_shared = (), True
            if before.is_shared and not is_still_there:  # and so the earlier pieces may be gone
                return await self._add(exchange)
        return safe

    async def _place_at(self, session: Session, name: str) -> _Place | None:
        if (place := self._places.pop((_conversation(session), name), None)) or not name:
            return place
        with suppress(HippostreamError):
            if found := await self._bookmarks.first_of(session.tenant, session.source_id, [name]):
                return _Place(found[1], is_shared=True)
        return None

    async def _grow(
        self, exchange: _Exchange, place: _Place, recorded: int
    ) -> tuple[Masked, _Place]:
        """Hands the outbox the entries that follow the recorded ones."""
        session, bookmark, erased = exchange.session, place.bookmark, None
        by_part = unrecorded(session.transcript, recorded, bookmark.number)
        wanted = [*dict.fromkeys(chain(*by_part.values(), exchange.unkept))]
        known = self._secrets.get(bookmark.secrets) if bookmark.secrets else {}
        known = None if session.has_past and not recorded else known
        safe = await self._masked(session, wanted, session.transcript[:recorded], known)
        if safe.shows_a_secret and await self._place_at(session, _failure_after(exchange.asked)):
            logged = session.transcript[: len(exchange.asked.transcript)]
            again = await self._masked(session, wanted, logged, known)
            safe = again if again.is_rewritten else safe
        time = max(now_ms(), bookmark.time + 1)
        if safe.is_rewritten:
            log.warning("The log holds a secret of the run %r, seen too late.", session.run_id)
            PROXY_RUNS.labels("rewritten").inc()
            erased, place = bookmark.time, _Place(bookmark := Bookmark(time))
            by_part = unrecorded(session.transcript, 0, 1)
        if safe.shows_a_secret or (safe.known and not bookmark.secrets):
            bookmark = bookmark._replace(secrets=secrets.token_hex(8))
        if bookmark.secrets:
            self._secrets.keep(bookmark.secrets, safe.known)

        maker, named, last = self._maker(session, bookmark, time), place.prompt_words, max(by_part)
        for number, entries in by_part.items():
            said = [safe.said[each] for each in entries]
            named = named if number == bookmark.number else frozenset()
            words = self._from_the_prompt(session.instructions, said) - named
            named |= words
            maker.add(
                number,
                said,
                goes_on=number == last and exchange.goes_on,
                erases_until=erased,
                prompt_words=" ".join(sorted(words)),
                usage=session.usage if last == 1 and maker.lasting["group"] else None,
            )
        self._outbox.add(new := [Waiting(*each) for each in maker.pieces])
        unsafe = [each for each in (*place.unsafe, *new) if not each.is_safe]
        return safe, _Place(maker.bookmark, unsafe=unsafe, prompt_words=named)

    def _maker(self, session: Session, bookmark: Bookmark, time: int) -> PieceMaker:
        whose: Json = {"tenant": session.tenant}
        if session.data_subject:
            whose |= {"data_subject": session.data_subject, "begun_at": session.begun_at}
        lasting = {
            "tools": session.tools,
            "metadata": session.model and {"model": session.model},
            "scope": session.scope,
            "group": session.group(self._settings),
            "told": session.told,
        }
        ids = session.source_id, session.run_id
        return PieceMaker(bookmark, time, *ids, whose, lasting, self._made_safe)

    def _made_safe(self, name: str, value: Any) -> Any:
        if name != "tools":
            return self._redactor.value(value, Counter()) if name == "metadata" else value
        if not (tools := self._tools.get(key := digest(value))):
            tools = self._tools[key] = self._redactor.value(fitted_tools(value), Counter())
        return tools

    async def _masked(
        self,
        session: Session,
        wanted: list[TranscriptEntry],
        recorded: list[TranscriptEntry],
        known: KnownSecrets | None,
    ) -> Masked:
        others = session.entries if known is None else ()
        if len(wanted) + len(others) <= _MOST_ENTRIES_INLINE and (
            len(as_text([each.said for each in (*wanted, *others)])) <= _MOST_CHARS_INLINE
        ):
            return masked(wanted, recorded, known, self._redactor, others)
        # One tenant's long runs must not take all the threads.
        async with self._threads.setdefault(session.tenant, asyncio.Semaphore(_THREADS_A_TENANT)):
            return await asyncio.to_thread(masked, wanted, recorded, known, self._redactor, others)

    def _from_the_prompt(self, instructions: str, said: list[Json]) -> frozenset[str]:
        """A system prompt is not recorded, but lessons must know which words a run has from it."""
        if (words := self._prompts.get(instructions)) is None:
            self._prompts.keep(
                instructions, words := frozenset(words_in(instructions)) - PLAIN_WORDS
            )
        return words and words.intersection(words_in(as_text(said)))


def _conversation(session: Session) -> _Conversation:
    return session.tenant, session.run_id, session.part


def _mark(session: Session) -> tuple[int, str]:
    """Counts the transcript's entries as far as its last reply, and names a bookmark there.

    A run that is known by its requests alone keeps its bookmark when its agent clears old results.
    """
    transcript = session.transcript
    count = next((n for n in range(len(transcript), 0, -1) if transcript[n - 1].steps), 0)
    if session.is_named or session.has_past or not (reply := session.last_reply):
        return count, with_ids(transcript)[count - 1].id if count else ""
    return count, reply.fingerprint


def _failure_after(asked: Session) -> str:
    """Names the bookmark which says that a request has been logged already, with no reply."""
    return f"{_mark(asked)[1]}/failed"


def _names_after(exchange: _Exchange) -> set[str]:
    """The names by which the run's next request may look for its bookmark."""
    session, (count, name) = exchange.session, _mark(exchange.session)
    if not count == len(session.transcript) > len(exchange.asked.transcript):
        return {_failure_after(exchange.asked)}
    if session.data_subject and not session.begun_at:  # so its pieces may be taken as forgotten
        return set()
    return {name, session.transcript[-1].id or name}
