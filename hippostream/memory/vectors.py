"""Vectors as Redis takes and scores them.

A step's vector is its problem's embedding, and then its own. Embedded apart, a long problem cannot
push the step out of the model's window, and a problem is embedded once for all its steps. The
cosine of two such vectors is the mean of the two cosines.
"""

import math

import numpy as np

from hippostream.models.embedder import Vector


def packed(vector: Vector) -> bytes:
    return vector.astype("<f4").tobytes()


def cosine_of(score: str) -> float:
    """Redis scores (1 + cosine) / 2."""
    return 2 * float(score) - 1


def step_vector(problem: Vector, step: Vector) -> bytes:
    return packed(np.concatenate([problem, step]) / math.sqrt(2))


def problem_query(problem: Vector) -> bytes:
    """Ranks steps by their problem alone."""
    return step_vector(problem, np.zeros_like(problem))


def problem_cosine(cosine_to_query: float) -> float:
    """The cosine of two problems, from that of a `problem_query` and a step's vector."""
    return min(cosine_to_query * math.sqrt(2), 1.0)
