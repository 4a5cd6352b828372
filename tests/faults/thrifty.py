"""The CLI, with an embedder that costs next to nothing. Texts that share words are still alike."""

import sys
import zlib
from functools import lru_cache

import numpy as np

from hippostream.cli import main
from hippostream.models import embedder

DIMENSIONS = 32


@lru_cache(2**16)
def _vector_of(word):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=DIMENSIONS)


class WordEncoder:
    window, threads, texts_a_call = 256, 1, 256

    def __call__(self, texts):
        sums = np.array([sum(map(_vector_of, ["", *text.split()])) for text in texts], np.float32)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def run():
    embedder.open_encoder = lambda *_: WordEncoder()
    sys.exit(main())


if __name__ == "__main__":
    run()
