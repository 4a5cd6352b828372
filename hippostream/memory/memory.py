"""The one way to the memory, whichever generation is live at the moment."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Concatenate, ParamSpec, Self, TypeVar

from hippostream.bookkeeping.api_keys import ApiKeyStore
from hippostream.bookkeeping.chat_progress import ProgressStore
from hippostream.bookkeeping.format_1_offsets import Format1OffsetStore
from hippostream.bookkeeping.workers import Bookkeeping
from hippostream.database import Database
from hippostream.errors import HippostreamError, Outage, Refusal, Unexplained
from hippostream.memory.embedders import Embedders
from hippostream.memory.model.assembly import Assembly
from hippostream.memory.model.changes import Change
from hippostream.memory.model.generation import Generation, Generations
from hippostream.memory.recall.recall import Recall
from hippostream.memory.store.generations import GenerationStore
from hippostream.memory.store.side.answers import AnswerStore
from hippostream.memory.store.side.runs import RunStore
from hippostream.memory.store.side.spans import SpanStore
from hippostream.memory.store.store import Store
from hippostream.memory.write.passages import Extract
from hippostream.memory.write.writer import Writer
from hippostream.privacy.redaction import Redactor
from hippostream.schemas import ReceiptStatus
from hippostream.schemas.offsets import Offsets, Stretches, shortfall
from hippostream.settings import Settings
from hippostream.telemetry.metrics import RECALL_SECONDS
from hippostream.telemetry.tracing import tracer

P = ParamSpec("P")
T = TypeVar("T")

AcknowledgedOffsets = Callable[[], Awaitable[Offsets]]
"""Gives the offsets that Redis must have reached, in a process that can ask Kafka."""


class Behind(Outage):
    """Redis has lost some of what was acknowledged."""


class Evicted(Behind):
    def __init__(self) -> None:
        fault = (
            "Redis has evicted keys, so the memory has lost data. "
            "Set `maxmemory-policy noeviction`, and run `hippostream rebuild`"
        )
        super().__init__(f"{fault}.", public=fault)


class Memory:
    def __init__(
        self,
        database: Database,
        settings: Settings,
        acknowledged: AcknowledgedOffsets | None = None,
        extract: Extract | None = None,
        reread: Callable[["Memory", int], AsyncIterator[Sequence[Change]]] | None = None,
    ) -> None:
        self.database = database
        self.namespace = namespace = settings.namespace
        self.generations = GenerationStore(database, namespace)
        self.answers = AnswerStore(database, namespace)
        self.progress = ProgressStore(database, namespace)
        self.runs = RunStore(database, namespace)
        self.spans = SpanStore(database, namespace)
        self.api_keys = ApiKeyStore(database, namespace)
        self.bookkeeping = Bookkeeping(database, namespace)
        self.format_1_offsets = Format1OffsetStore(database, namespace)
        self.embedders = Embedders(settings)
        self.redactor = Redactor(settings)
        self.failure_pattern = settings.failure_pattern
        self.answer_ttl_s = settings.answer_ttl_s
        self._acknowledged = acknowledged
        self._extract = extract
        self._assembly = Assembly(settings.failure_pattern, settings.timings.run_silence)
        self._reread = partial(reread, self) if reread else None

    async def opened(self) -> Self:
        """Loads the embedder, and gives an empty Redis its first generation."""
        await self.view((await self.ensure_generations()).live)
        return self

    async def apply(self, changes: Sequence[Change], stretches: Stretches) -> list[ReceiptStatus]:
        """Applies changes to the live generation and the next. `stretches` are their offsets."""
        applied: dict[str, list[ReceiptStatus]] = {}
        current = await self.ensure_generations()
        try:
            while True:
                for generation in current.all:
                    if generation.name not in applied:
                        applied[generation.name] = []
                        writer = await self.writer(generation)
                        async with self.using(generation):
                            applied[generation.name] = await writer.apply(changes)
                if await self.generations.note_applied(current, stretches):
                    return next(iter(applied.values()))
                current = await self.ensure_generations()
        except BaseException:
            with suppress(Outage):
                current = await self.generations.read() or current
            raise
        finally:  # these writes may have brought back keys of a generation that was deleted
            if applied.keys() - set(current.names):
                await self.generations.tidy()

    async def store_due_runs(self) -> None:
        """Stores the growing runs for which no further piece has come in time."""
        current = await self.ensure_generations()
        for generation in current.all:
            async with self.using(generation):
                await (await self.writer(generation)).growth.store_due(time.time())
        if current.next and await self.generations.read() != current:  # as at the end of `apply`
            await self.generations.tidy()

    async def read(
        self, read: Callable[Concatenate[Store, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T | None:
        """Calls a method of the live generation's `Store`. None while there is no generation."""
        await self.require_intact()
        return await self.read_what_is_left(read, *args, **kwargs)

    async def read_what_is_left(
        self, read: Callable[Concatenate[Store, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T | None:
        """Like `read`, also after Redis has evicted keys."""
        current = self.generations.last or await self.generations.read()
        while current:
            live = current.live
            # A generation is deleted when it stops being live, so the read is then made again.
            try:
                async with self.using(live):
                    result = await read(self.store(live), *args, **kwargs)
            except HippostreamError:
                if (current := await self.generations.read()) and current.live.name == live.name:
                    raise
            else:
                if (current := await self.generations.read()) and current.live.name == live.name:
                    return result
        return None

    async def read_whole(
        self, read: Callable[Concatenate[Store, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T | None:
        """Like `read`, but refused while Redis is behind the log."""
        await self.require_whole()
        return await self.read(read, *args, **kwargs)

    async def recall(
        self,
        find: Callable[Concatenate[Recall, P], Awaitable[T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T | None:
        """Like `read`, for a method of `Recall`. It is refused while Redis is behind the log."""

        async def with_embedder(store: Store) -> T:
            recall = Recall(store, await self.embedders.of(store.generation))
            with RECALL_SECONDS.time():
                return await find(recall, *args, **kwargs)

        with tracer.start_as_current_span("recall", record_exception=False):
            await self.require_whole()
            return await self.read(with_embedder)

    async def missing(self) -> int:
        """How many acknowledged records Redis does not hold."""
        if not self._acknowledged or not (acknowledged := await self._acknowledged()):
            return 0
        is_damaged = await self.generations.evictions.have_hit_the_live_generation()
        return shortfall({} if is_damaged else await self.generations.applied(), acknowledged)

    async def require_whole(self) -> None:
        """Older data lacks sources, and has some that are retracted."""
        await self.require_intact()
        if await self.missing():
            raise Behind(
                f"Redis at {self.database.address} has lost data, and is behind the log. "
                "A stream worker fills it again.",
                public="Redis has lost data, and is being filled again",
            )

    async def require_intact(self) -> None:
        if await self.generations.evictions.have_hit_the_live_generation():
            raise Evicted

    async def ensure_generations(self) -> Generations:
        """Of several workers that find none at once, one makes the first and all follow that."""
        while not (current := await self.generations.read()):
            first = await self.embedders.first_generation()
            await self.generations.switch(None, Generations(live=first))
        return current

    async def prepare(self) -> None:
        """Load the next generation's embedder before it is needed, and let go of former ones."""
        if current := await self.generations.read():
            await self.embedders.keep_only(current.all)

    def store(self, generation: Generation) -> Store:
        return Store(self.database, self.namespace, generation)

    async def view(self, generation: Generation) -> Recall:
        return Recall(self.store(generation), await self.embedders.of(generation))

    async def writer(self, generation: Generation) -> Writer:
        embedder = await self.embedders.of(generation)
        return Writer(self.store(generation), embedder, self._extract, self._reread, self._assembly)

    @asynccontextmanager
    async def using(self, generation: Generation) -> AsyncIterator[None]:
        """If its keys go meanwhile, the work meets half a record, and may fail in any way."""
        try:
            yield
        except (HippostreamError, Refusal):
            raise
        except Exception as error:
            if await self.generations.evictions.have_hit(generation.name):
                raise Evicted from error
            current = await self.generations.read()
            if not current or generation.name not in current.names:
                raise Unexplained("A generation was deleted while it was in use.") from error
            raise
