"""The memory as a process uses it, whichever generation is live at the moment."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Self, TypeVar

from hippostream.errors import HippostreamError, Outage
from hippostream.memory.changes import Change
from hippostream.memory.curator import Curator
from hippostream.memory.database import Database
from hippostream.memory.exclusions import Exclusions
from hippostream.memory.generation import Generation, Pointer, new_name, probe_of
from hippostream.memory.graph.writer import Extract
from hippostream.memory.pointers import Offsets, Pointers, Stretches, shortfall
from hippostream.memory.redaction import Redactor
from hippostream.memory.store import Store
from hippostream.models.embedder import Embedder
from hippostream.schemas import ReceiptStatus
from hippostream.settings import DEFAULT_EMBEDDER, Settings
from hippostream.telemetry.metrics import RECALL_SECONDS
from hippostream.telemetry.tracing import tracer

T = TypeVar("T")

log = logging.getLogger(__name__)


class Behind(Outage):
    """Redis has lost some of what was acknowledged."""


class View(NamedTuple):
    """One generation, and the embedder that it was made with."""

    store: Store
    embedder: Embedder


class Memory:
    def __init__(
        self, database: Database, settings: Settings, extract: Extract | None = None
    ) -> None:
        self.database = database
        self.namespace = settings.namespace
        self.pointers = Pointers(database, settings.namespace)
        self.exclusions = Exclusions(database, settings.namespace)
        self.redactor = Redactor(settings)
        self.acknowledged: Callable[[], Awaitable[Offsets]] | None = None
        """Gives offsets that Redis must have reached, for a process that can ask Kafka."""
        self._settings = settings
        self._extract = extract
        self._embedders: list[tuple[Generation, Embedder]] = []
        self._loading = asyncio.Lock()

    @classmethod
    async def open(
        cls, database: Database, settings: Settings, extract: Extract | None = None
    ) -> Self:
        """With its embedder loaded. An empty Redis gets its first generation."""
        memory = cls(database, settings, extract)
        await memory.view((await memory.pointer()).live)
        return memory

    async def pointer(self) -> Pointer:
        """Of several workers that find none at once, one makes it and all follow that."""
        while not (pointer := await self.pointers.read()):
            if self._embedders:  # Redis has lost its data, and gets the same kind of memory again
                first = self._embedders[-1][0].model_copy(update={"name": new_name()})
            else:
                first = await self.new_generation(None)
            await self.pointers.move(None, Pointer(live=first))
        return pointer

    async def new_generation(self, model: Generation | None) -> Generation:
        """As the settings say, and where they are silent, like the model."""
        name = self._settings.embedder or (model.embedder if model else DEFAULT_EMBEDDER)
        embedder = await Embedder.load(name, self._settings)
        shards = self._settings.shards or (model.shards if model else 1)
        generation = await Generation.new(embedder, shards)
        self._embedders.append((generation, embedder))
        return generation

    def store(self, generation: Generation) -> Store:
        return Store(self.database, self.namespace, generation)

    async def view(self, generation: Generation) -> View:
        return View(self.store(generation), self._known(generation) or await self._load(generation))

    async def curator(self, generation: Generation) -> Curator:
        return Curator(*await self.view(generation), self._extract)

    async def read(self, work: Callable[[Store], Awaitable[T]]) -> T | None:
        """The work's result on the live generation, or None while there is none."""
        return await self._on_live(lambda generation: work(self.store(generation)))

    async def consult(self, work: Callable[[View], Awaitable[T]]) -> T | None:
        """Like `read`, for a recall: it has the embedder, and is refused if Redis is behind."""

        async def with_view(generation: Generation) -> T:
            view = await self.view(generation)
            with RECALL_SECONDS.time():
                return await work(view)

        with tracer.start_as_current_span("recall", record_exception=False):
            await self.require_whole()
            return await self._on_live(with_view)

    async def missing(self) -> int:
        """How many acknowledged records Redis does not hold."""
        if not self.acknowledged or not (acknowledged := await self.acknowledged()):
            return 0
        return shortfall(await self.pointers.applied(), acknowledged)

    async def require_whole(self) -> None:
        """Older data lacks sources, and has some that are retracted."""
        if await self.missing():
            raise Behind(
                f"Redis at {self.database.address} has lost data, and is behind the log. "
                "A stream worker fills it again."
            )

    async def apply(self, changes: Sequence[Change], stretches: Stretches) -> list[ReceiptStatus]:
        """To every generation that the pointer names. `stretches` is where the log has them."""
        applied: dict[str, list[ReceiptStatus]] = {}
        pointer = await self.pointer()
        try:
            while True:
                for generation in pointer.generations:
                    if generation.name not in applied:
                        applied[generation.name] = []
                        curator = await self.curator(generation)
                        applied[generation.name] = await curator.apply(changes)
                if await self.pointers.note_applied(pointer, stretches):
                    return next(iter(applied.values()))
                pointer = await self.pointer()
        except BaseException:
            with suppress(Outage):
                pointer = await self.pointers.read() or pointer
            raise
        finally:  # these writes may have brought back keys of a generation that was deleted
            if applied.keys() - set(pointer.names):
                await self.pointers.tidy()

    async def prepare(self) -> None:
        """Load the next generation's embedder before it is needed, and let go of former ones."""
        if pointer := await self.pointers.read():
            views = [await self.view(generation) for generation in pointer.generations]
            self._embedders = [(view.store.generation, view.embedder) for view in reversed(views)]

    async def _on_live(self, work: Callable[[Generation], Awaitable[T]]) -> T | None:
        """A generation is deleted once the pointer leaves it, so the work is then done again."""
        pointer = self.pointers.last or await self.pointers.read()
        while pointer:
            live = pointer.live
            try:
                result = await work(live)
            except Outage:
                if (pointer := await self.pointers.read()) and pointer.live.name == live.name:
                    raise
            else:
                if (pointer := await self.pointers.read()) and pointer.live.name == live.name:
                    return result
        return None

    def _known(self, generation: Generation) -> Embedder | None:
        loaded = (e for g, e in self._embedders if g is generation or generation.has_probe(g.probe))
        return next(loaded, None)

    async def _load(self, generation: Generation) -> Embedder:
        async with self._loading:
            if known := self._known(generation):
                return known
            if not self._embedders:
                embedder = await self._checked(self._settings.embedder, generation)
            else:
                log.info("Loading %s, for the rebuilt memory.", generation.embedder)
                try:
                    embedder = await self._checked(None, generation)
                except HippostreamError as error:
                    raise Outage(
                        f"The rebuilt memory needs {generation.embedder!r}, which this process "
                        "cannot load. Provide it, or run `hippostream rebuild --abort`."
                    ) from error
            self._embedders.append((generation, embedder))
            return embedder

    async def _checked(self, name: str | None, generation: Generation) -> Embedder:
        embedder = await Embedder.load(name or generation.embedder, self._settings)
        if not generation.has_probe(await probe_of(embedder)):
            raise HippostreamError(
                f"This memory was embedded with {generation.embedder!r}, and {embedder.name!r} "
                "gives other vectors. Unset HIPPOSTREAM_EMBEDDER, or change over with "
                "`hippostream rebuild`."
            )
        return embedder
