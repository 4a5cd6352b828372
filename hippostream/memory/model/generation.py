"""A generation fixes how the memory is made. One is live, and a rebuild makes the next."""

import secrets
from collections.abc import Sequence
from typing import Self

import numpy as np
import orjson
from pydantic import BaseModel

from hippostream.errors import HippostreamError
from hippostream.memory.model.recipes import Excerpts, Recipe, WholeTexts
from hippostream.models.calibration import Calibration
from hippostream.models.embedder import Embedder
from hippostream.models.encoders import is_default
from hippostream.text.languages import ENGLISH_SAMPLE, SAMPLES
from hippostream.text.splitting import SPLITTER_VERSION

FORMAT = 3

_PROBE = "A hippo walks 3 km along the river, and then it rests."
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_TRANSLATION = 0.6  # the least cosine of a sentence and its translation, if both are understood
_SAME_MODEL = 0.98  # another runtime or precision stays above this


class Generation(BaseModel):
    name: str
    format: int
    splitter: int
    shards: int
    embedder: str
    calibration: Calibration = Calibration()
    probe: list[float]
    """One text's vector. It tells embedders apart where names and folders cannot."""
    unread: list[str] | None = None
    """The languages that the embedder cannot read. Format 1 does not say."""

    @classmethod
    async def new(cls, embedder: Embedder, shards: int) -> Self:
        return cls(
            name=new_name(),
            format=FORMAT,
            splitter=SPLITTER_VERSION,
            shards=shards,
            embedder=embedder.name,
            calibration=embedder.calibration,
            probe=await probe_of(embedder),
            unread=await _unread_by(embedder),
        )

    @property
    def is_of_format_1(self) -> bool:
        """Format 1 has no lists, and embedded a long state in one piece."""
        return self.format == 1

    @property
    def recipe(self) -> Recipe:
        return Excerpts() if self.format > 2 else WholeTexts(not self.is_of_format_1)

    def warning_about(self, language: str | None) -> str | None:
        unread = SAMPLES if self.unread is None and is_default(self.embedder) else self.unread
        if language not in (unread or ()):
            return None
        return (
            f"the embedder cannot read {language}, so only keywords will find such text; "
            f"`hippostream rebuild --embedder {_MULTILINGUAL}` changes to one that can"
        )

    def has_probe(self, probe: Sequence[float]) -> bool:
        return len(probe) == len(self.probe) and bool(np.dot(probe, self.probe) >= _SAME_MODEL)


class Generations(BaseModel):
    live: Generation
    next: Generation | None = None
    """While it is being rebuilt. Workers write to both."""

    @classmethod
    def parse(cls, text: str) -> Self:
        fields = orjson.loads(text)
        if any(g["format"] > FORMAT or g["splitter"] > SPLITTER_VERSION for g in fields.values()):
            raise HippostreamError(
                "This memory was written by a later hippostream. Upgrade this one."
            )
        return cls.model_validate(fields)

    @property
    def all(self) -> list[Generation]:
        return [self.live, self.next] if self.next else [self.live]

    @property
    def names(self) -> tuple[str, str]:
        return self.live.name, self.next.name if self.next else ""


def new_name() -> str:
    return f"g{secrets.token_hex(4)}"


async def probe_of(embedder: Embedder) -> list[float]:
    [probe] = await embedder.embed([_PROBE])
    return [round(value, 5) for value in probe.tolist()]


async def _unread_by(embedder: Embedder) -> list[str]:
    english, *others = await embedder.embed([ENGLISH_SAMPLE, *SAMPLES.values()])
    return [name for name, its in zip(SAMPLES, others, strict=True) if its @ english < _TRANSLATION]
