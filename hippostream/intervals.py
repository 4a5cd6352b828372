"""95% confidence intervals that stay honest on few problems, and at 0% and 100%."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from pydantic import BaseModel

_Z = 1.96


class Estimate(BaseModel):
    value: float
    low: float
    high: float


def share(outcomes: Sequence[bool]) -> Estimate:
    return share_of(sum(outcomes), len(outcomes))


def share_of(right: int, count: int) -> Estimate:
    """Wilson's score interval."""
    value = right / count
    centre = (count * value + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * math.sqrt(count * value * (1 - value) + _Z**2 / 4) / (count + _Z**2)
    return Estimate(value=value, low=max(centre - margin, 0), high=min(centre + margin, 1))


def mean_count(histogram: Sequence[int]) -> Estimate:
    """Of counts from 0. An added 0 and an added 1 keep a few equal counts from looking certain."""
    size = sum(histogram)
    value = sum(n * often for n, often in enumerate(histogram)) / size
    squares = (
        sum((n - value) ** 2 * often for n, often in enumerate(histogram))
        + value**2
        + (1 - value) ** 2
    )
    margin = _Z * math.sqrt(squares / (size + 1) / size)
    return Estimate(value=value, low=max(value - margin, 0), high=value + margin)


def mean_of(values: Sequence[float]) -> Estimate:
    """Student's interval, of three values or more. Its quantile is Fisher's series."""
    freedom, value = len(values) - 1, fmean(values)
    t = _Z + (_Z**3 + _Z) / 4 / freedom + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96 / freedom**2
    margin = t * stdev(values) / math.sqrt(len(values))
    return Estimate(value=value, low=value - margin, high=value + margin)


def gain(new: Estimate, baseline: Estimate) -> Estimate:
    """Newcombe's interval, for the shares or the means of two separate groups."""
    value = new.value - baseline.value
    return Estimate(
        value=value,
        low=value - math.hypot(new.value - new.low, baseline.high - baseline.value),
        high=value + math.hypot(new.high - new.value, baseline.value - baseline.low),
    )


def paired_gain(outcomes: Sequence[bool], baseline: Sequence[bool]) -> Estimate:
    """Agresti and Min's interval: Wald's, with half a pair added to each of the four cells."""
    differences = [new - old for new, old in zip(outcomes, baseline, strict=True)]
    won, lost, count = differences.count(1) + 0.5, differences.count(-1) + 0.5, len(outcomes) + 2
    centre = (won - lost) / count
    margin = _Z * math.sqrt(won + lost - (won - lost) ** 2 / count) / count
    return Estimate(
        value=sum(differences) / len(outcomes),
        low=max(centre - margin, -1),
        high=min(centre + margin, 1),
    )
