"""Vectors as Redis takes and scores them.

A step's vector is its state's embedding, and then its own. The state is the problem, or in a run
the latest turns. Embedded apart, a long problem cannot push the step out of the model's window, and
is embedded once for all its steps. The cosine of two such vectors is the mean of the two cosines.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np
import orjson

from hippostream.models.embedder import Vector


def packed(vector: Vector) -> bytes:
    return vector.astype("<f4").tobytes()


def cosine_of(score: str | float) -> float:
    """Redis scores (1 + cosine) / 2."""
    return 2 * float(score) - 1


def step_vector(state: Vector, step: Vector) -> bytes:
    return packed(np.concatenate([state, step]) / math.sqrt(2))


def from_hex(digits: str) -> Vector:
    """One that a script has read from an index, where it has 8 bits a dimension."""
    return unit(np.frombuffer(bytes.fromhex(digits), np.int8).astype(np.float32))


def halves(vector: Vector) -> tuple[Vector, Vector]:
    """Of a step's vector: its state's embedding, and its own."""
    middle = len(vector) // 2
    return unit(vector[:middle]), unit(vector[middle:])


def weighted_sum(parts: Mapping[str, float], embedded: Mapping[str, Vector]) -> Vector:
    vectors = [embedded[text] * weight for text, weight in parts.items()]
    return unit(np.sum(vectors, axis=0)) if len(vectors) > 1 else vectors[0]


def unit(vector: Vector) -> Vector:
    return vector / np.float32(math.sqrt(vector @ vector))


def nearest_of(replies: Iterable[str]) -> dict[str, float]:
    """Each reply is a script's JSON list of elements and scores. The nearest comes first."""
    flat = [word for reply in replies for word in orjson.loads(reply)]
    cosines = zip(flat[::2], map(cosine_of, flat[1::2]), strict=True)
    return dict(sorted(cosines, key=lambda each: (-each[1], each[0])))
