"""The speed on one core of each of our runtimes, and what int8 batches would cost.

python -m benchmarks.models.embedder DATA_FOLDER
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.speed.bench import Bench, texts_of
from hippostream import Settings
from hippostream.models.encoders import OnnxEncoder, SentenceTransformersEncoder, open_encoder
from hippostream.settings import DEFAULT_EMBEDDER, STATIC_EMBEDDER

SOLUTIONS = 300
TOKEN_BUDGET = 512
NEAREST = 10

Vectors = NDArray[np.float32]


class Batching(OnnxEncoder):
    def __call__(self, texts: Sequence[str]) -> Vectors:
        tokens = [each.ids for each in self._tokenizer.encode_batch(texts)]
        sums = np.zeros((len(texts), 384), np.float32)
        for batch in _batches(tokens):
            ids = np.zeros((len(batch), len(tokens[batch[-1]])), np.int64)
            for row, number in zip(ids, batch, strict=True):
                row[: len(tokens[number])] = tokens[number]
            mask = np.sign(ids)
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            sums[batch] = np.einsum("bt,btd->bd", mask, self._session.run(None, inputs)[0])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def _batches(tokens: list[list[int]]) -> Iterator[list[int]]:
    batch: list[int] = []
    for number in sorted(range(len(tokens)), key=lambda n: len(tokens[n])):
        if batch and (len(batch) + 1) * len(tokens[number]) > TOKEN_BUDGET:
            yield batch
            batch = []
        batch.append(number)
    yield batch


def in_parts(encode: Callable[[Sequence[str]], Vectors], texts: list[str], size: int) -> Vectors:
    return np.concatenate([encode(texts[n : n + size]) for n in range(0, len(texts), size)])


def main(data: Path) -> None:
    bench = Bench(data, Path(), Settings())
    texts = texts_of(bench.solved("gsm8k")[:SOLUTIONS])
    runtimes = {
        "sentence-transformers": SentenceTransformersEncoder(DEFAULT_EMBEDDER, 1),
        "int8, each text alone": OnnxEncoder(1),
        f"int8, sorted into batches of {TOKEN_BUDGET} tokens": Batching(1),
        "static": open_encoder(STATIC_EMBEDDER, bench.settings),
    }
    for name, encode in runtimes.items():
        started = time.process_time()
        first = in_parts(encode, texts, 128)
        rate = len(texts) / (time.process_time() - started)
        queries = in_parts(encode, bench.queries, 1)
        nearest = (
            np.argsort(-queries @ vectors.T)[:, :NEAREST]
            for vectors in (first, in_parts(encode, texts, 45))
        )
        overlap = np.mean([len(set(a) & set(b)) / NEAREST for a, b in zip(*nearest, strict=True)])
        print(f"{name}: {rate:.0f} texts a second; in other company, {overlap:.1%} of the top ten")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    main(parser.parse_args().data)
