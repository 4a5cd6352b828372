"""A step's vector: its problem's embedding, and then its own.

Embedded apart, a long problem cannot push the step out of the model's window, and a problem is
embedded once for all its steps. The cosine of two such vectors is the mean of the two cosines.
"""

import math

import numpy as np

from hippostream.models.embedder import Vector


def step_vector(problem: Vector, step: Vector) -> bytes:
    return (np.concatenate([problem, step]) / math.sqrt(2)).astype("<f4").tobytes()


def problem_query(problem: Vector) -> bytes:
    """Ranks steps by their problem alone."""
    return step_vector(problem, np.zeros_like(problem))


def problem_cosine(cosine_to_query: float) -> float:
    """The cosine of two problems, from that of a `problem_query` and a step's vector."""
    return min(cosine_to_query * math.sqrt(2), 1.0)
