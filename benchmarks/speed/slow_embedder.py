"""The CLI, with an embedder that takes a fixed time and no CPU."""

import sys
import time
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hippostream.cli import main
from hippostream.models import embedder

SECONDS_A_TEXT = 0.02


class SlowEncoder:
    window, threads, texts_a_call = 256, 1, 16

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        time.sleep(SECONDS_A_TEXT * len(texts))
        chances = (np.random.default_rng(zlib.crc32(text.encode())) for text in texts)
        vectors = np.array([chance.normal(size=384) for chance in chances], np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


if __name__ == "__main__":
    embedder.open_encoder = lambda *_: SlowEncoder()
    sys.exit(main())
