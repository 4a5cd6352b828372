"""The static embedder, which adds up a fixed vector for each token, whatever their order."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, islice
from string import punctuation

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

_SHARED_BY_ALL = 0.15  # of a cosine. That puts cosines about where the default embedder has them
# No token reaches across a space or a sign, and most words come again and again.
_WORD_OR_SIGN = re.compile(rf"[^\s{re.escape(punctuation)}]{{1,64}}|\S")
_WORDS_KEPT = 2**15


class StaticEncoder:
    window = 256
    threads = 1
    texts_a_call = 256

    def __init__(self, tokenizer: Tokenizer, token_vectors: NDArray[np.float32]) -> None:
        self._token_vectors = token_vectors
        self._tokens_of = lru_cache(_WORDS_KEPT)(
            lambda word: tokenizer.encode(word, add_special_tokens=False).ids
        )

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        sums = np.stack([self._sum(text) for text in texts])
        sums *= math.sqrt(1 - _SHARED_BY_ALL) / np.linalg.norm(sums, axis=1, keepdims=True)
        # A sum's numbers add up to 0, so adding the same to each is at right angles to it.
        sums += math.sqrt(_SHARED_BY_ALL / sums.shape[1])
        return sums

    def _sum(self, text: str) -> NDArray[np.float32]:
        """A token that comes again counts for less, or the signs of JSON would drown its words."""
        tokens = chain.from_iterable(map(self._tokens_of, _WORD_OR_SIGN.findall(text)))
        counts = Counter(islice(tokens, self.window)) or Counter(self._tokens_of("[UNK]"))
        weights = np.sqrt(np.fromiter(counts.values(), np.float32))
        return np.asarray(np.einsum("t,td", weights, self._token_vectors.take(list(counts), 0)))
