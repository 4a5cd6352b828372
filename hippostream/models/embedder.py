"""Texts to unit vectors, off the event loop."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from hippostream.errors import Refusal
from hippostream.models.calibration import Calibration
from hippostream.models.encoders import Encoder, open_encoder
from hippostream.outages import together
from hippostream.schemas.fields import digest
from hippostream.settings import Settings

Vector = NDArray[np.float32]

log = logging.getLogger(__name__)

_MOST_CHARACTERS_PER_TOKEN = 20
_FEW_TEXTS = 4
_VECTORS_KEPT = 8192


class Unembeddable(Refusal):
    """The embedder works, and fails on this text."""

    def __init__(self) -> None:
        super().__init__("unembeddable", "the embedder fails on its text")


class Embedder:
    def __init__(self, name: str, encoder: Encoder, calibration: Calibration) -> None:
        self.name = name
        self.calibration = calibration
        self.recent = LRUCache[str, Vector](_VECTORS_KEPT)
        """The vectors of the latest writes, each under a hash of its tenant and its text."""
        self._encoder = encoder
        self._threads = ThreadPoolExecutor(encoder.threads, "embedder")
        # One turn more than there are threads, so that none waits for the event loop.
        self._turns = asyncio.Semaphore(encoder.threads + 1)

    @classmethod
    async def load(
        cls, name: str, settings: Settings, calibration: Calibration | None = None
    ) -> Self:
        """Without a calibration, one is measured."""
        encoder = await asyncio.to_thread(open_encoder, name, settings)
        calibration = calibration or await asyncio.to_thread(Calibration.measure, name, encoder)
        return cls(name, encoder, calibration)

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        """One vector a text. What lies past the model's window is not read."""
        if not texts:
            return []
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._encode, texts)

    async def embed_distinct(self, texts: Iterable[str]) -> dict[str, Vector]:
        """On every thread. Many texts go in turns, which all callers share, and a few go ahead."""
        distinct = sorted(set(texts), key=lambda text: (-len(text), text))  # a batch is padded
        if len(distinct) <= _FEW_TEXTS:
            return dict(zip(distinct, await self.embed(distinct), strict=True))
        size = min(self._encoder.texts_a_call, -(-len(distinct) // self._encoder.threads) or 1)
        vectors: dict[str, Vector] = {}
        turns = (distinct[start : start + size] for start in range(0, len(distinct), size))

        async def take_turns() -> None:
            for turn in turns:
                async with self._turns:
                    vectors.update(zip(turn, await self.embed(turn), strict=True))

        async with together() as tasks:
            for _ in range(self._encoder.threads + 1):
                tasks.create_task(take_turns())
        return vectors

    def _encode(self, texts: Sequence[str]) -> list[Vector]:
        longest = self._encoder.window * _MOST_CHARACTERS_PER_TOKEN
        try:
            return self._checked([text[:longest] for text in texts])
        except Exception as error:
            if len(texts) > 1:
                return [vector for text in texts for vector in self._encode([text])]
            self._checked(["Does it work at all?"])  # if not, no text is to blame
            log.warning("The embedder failed on a text, with %s.", type(error).__name__)
            raise Unembeddable from error

    def _checked(self, texts: Sequence[str]) -> list[Vector]:
        vectors = self.calibration.encode(self._encoder, texts)
        if not np.isfinite(vectors).all():
            raise FloatingPointError("a vector is not finite")
        return [vector.copy() for vector in vectors]  # a view would keep them all alive


class Embeddings:
    """The vectors of one batch of writes, so that they can be made ahead of it."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._vectors: dict[str, Vector] = {}

    async def of(self, texts: Iterable[str]) -> dict[str, Vector]:
        """These texts' vectors, among others."""
        self._vectors |= await self._embedder.embed_distinct(set(texts) - self._vectors.keys())
        return self._vectors

    async def prepare(self, wanted: Iterable[tuple[str, str]]) -> None:
        """Takes tenants with their texts, and embeds those that the tenant has not sent lately.

        Tenants share nothing here, or the time of a write would tell what another has written.
        """
        recent = self._embedder.recent
        texts = {digest(tenant, text): text for tenant, text in set(wanted)}
        self._vectors |= {text: recent[key] for key, text in texts.items() if key in recent}
        vectors = await self.of(texts.values())
        recent.update({key: vectors[text] for key, text in texts.items()})
