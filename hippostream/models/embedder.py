"""Texts to unit vectors, with sentence-transformers."""

import asyncio
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hippostream.models.hub import LOADING, load_pretrained

Vector = NDArray[np.float32]

_MOST_CHARACTERS_PER_TOKEN = 20
_TEXTS_A_TURN = 64


class Embedder:
    def __init__(self, name: str) -> None:
        with LOADING:
            from sentence_transformers import SentenceTransformer

        self.name = name
        self._model = load_pretrained(SentenceTransformer, name, "HIPPOSTREAM_EMBEDDER")
        self._window = min(self._model.max_seq_length or 8192, 8192) * _MOST_CHARACTERS_PER_TOKEN
        # Off the event loop, which has heartbeats to send; one thread, as torch uses every core.
        self._thread = ThreadPoolExecutor(1, "embedder")

    @classmethod
    async def load(cls, name: str) -> Self:
        return await asyncio.to_thread(cls, name)

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        """One vector a text. What lies past the model's window is not read."""
        if not texts:
            return []
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._encode, texts)

    async def embed_distinct(self, texts: Iterable[str]) -> dict[str, Vector]:
        """For bulk work. It goes in turns, so that other callers need not wait for all of it."""
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        vectors: list[Vector] = []
        for start in range(0, len(distinct), _TEXTS_A_TURN):
            vectors += await self.embed(distinct[start : start + _TEXTS_A_TURN])
        return dict(zip(distinct, vectors, strict=True))

    def _encode(self, texts: Sequence[str]) -> list[Vector]:
        vectors = self._model.encode(
            [text[: self._window] for text in texts],
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        return list(np.asarray(vectors, dtype=np.float32))
