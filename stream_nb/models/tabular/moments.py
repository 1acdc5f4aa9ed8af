"""Running moments, for the Gaussian models.

`moments[c, f]` holds the count, mean and sum of squared deviations of feature `f` in class `c`.
A row is its `values` and the `slots` of their features. Slot 0 stays empty, and stands for every
feature that was never learned.
"""

import math
from collections.abc import Sequence

import numpy as np

from stream_nb.jit.compiler import helper, kernel, summing
from stream_nb.jit.types import Floats, Indices

COUNT, MEAN, SQUARES = range(3)
FLOOR = 1e-9
"""A class's variance is raised by this share of itself and of the variance over all classes."""
FARTHEST = 1e140
"""No value counts as more standard deviations away than this, so that its square is finite."""


@kernel
def add_row(
    moments: Floats, column: int, slots: Indices, values: Sequence[float], w: float
) -> None:
    """Welford's update, with a weight. It keeps its digits however far the mean is from zero."""
    for i in range(len(slots)):
        cell = moments[column, slots[i]]
        cell[SQUARES] += _surprise(cell, values[i], w) ** 2
        cell[COUNT] += w
        cell[MEAN] += (values[i] - cell[MEAN]) * w / cell[COUNT]


@kernel
def add_products(
    products: Floats, moments: Floats, slots: Indices, values: Floats, w: float
) -> None:
    """Add a row's products of deviations to one class, whose `moments` do not have it yet."""
    for i in range(len(slots)):
        left = _surprise(moments[slots[i]], values[i], w)
        for j in range(len(slots)):
            products[slots[i], slots[j]] += left * _surprise(moments[slots[j]], values[j], w)


@kernel
def standardise(moments: Floats, slots: Indices, values: Sequence[float], out: Floats) -> None:
    """Write each class's standard deviations to `out[0]`, and the row's z-scores to `out[1]`."""
    for i in range(len(slots)):
        centre, spread = _pooled(moments, slots[i])
        for column in range(len(moments)):
            cell = moments[column, slots[i]]
            if spread < 1e-290:  # It has never varied, so it is no evidence: a density of 1.
                mean = values[i]
                variance = 1 / (2 * math.pi)
            elif cell[COUNT]:
                mean = cell[MEAN]
                variance = cell[SQUARES] / cell[COUNT]
                variance += FLOOR * (variance + spread)
            else:
                mean = centre
                variance = spread
            sigma = math.sqrt(variance)
            out[0, column, i] = sigma
            out[1, column, i] = max(-FARTHEST, min(FARTHEST, (values[i] - mean) / sigma))


@kernel
def log_densities(
    products: Floats,
    moments: Floats,
    slots: Indices,
    order: Indices,
    sigma: Floats,
    z: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    """Each class's log density but for its constant, over the row's features in `order`.

    With the correlations factored as L Lᵀ (Cholesky), and L y = z, that is
    -sum(y² / 2 + log(L_ii sigma_i)). A missing value counted as the mean; with `scale` as the
    divisor, the correlations stay positive definite all the same.
    """
    scale = scratch[0]
    y = scratch[1]
    lower = scratch[2:]
    for c in range(len(out)):
        out[c] = 0.0
        for i in range(len(order)):
            f = order[i]
            scale[i] = sigma[c, f] * math.sqrt(moments[c, slots[f], COUNT] or 1.0)
            for j in range(i):
                correlation = products[c, slots[f], slots[order[j]]] / scale[i] / scale[j]
                lower[i, j] = (correlation - _dot(lower[i], lower[j], j)) / lower[j, j]
            lower[i, i] = math.sqrt(max(1 - _dot(lower[i], lower[i], i), FLOOR / 2))
            y[i] = (z[c, f] - _dot(lower[i], y, i)) / lower[i, i]
            out[c] -= y[i] * y[i] / 2 + math.log(lower[i, i] * sigma[c, f])
        if math.isnan(out[c]):  # A model file's products need not be those of any rows.
            out[c] = -math.inf


@summing
def _dot(left: Floats, right: Floats, length: int) -> float:
    total = 0.0
    for k in range(length):
        total += left[k] * right[k]
    return total


@helper
def _surprise(cell: Floats, value: float, w: float) -> float:
    """The number whose square a new value adds to the sum of squared deviations."""
    return float((value - cell[MEAN]) * math.sqrt(cell[COUNT] * w / (cell[COUNT] + w)))


@helper
def _pooled(moments: Floats, slot: int) -> tuple[float, float]:
    """A feature's mean and variance over all classes."""
    count = mean = squares = 0.0
    for column in range(len(moments)):
        cell = moments[column, slot]
        if cell[COUNT]:
            share = cell[COUNT] / (count + cell[COUNT])
            gap = cell[MEAN] - mean
            squares += cell[SQUARES] + gap * gap * count * share
            mean += gap * share
            count += cell[COUNT]
    return mean, squares / (count or 1.0)


def combine(ours: Floats, theirs: Floats) -> tuple[Floats, Floats]:
    """Chan's formula: the moments of both samples, and the `_surprise` of their means' gap."""
    count = ours[:, COUNT] + theirs[:, COUNT]
    share = theirs[:, COUNT] / np.where(count, count, 1)
    gap = theirs[:, MEAN] - ours[:, MEAN]
    surprise = gap * np.sqrt(ours[:, COUNT] * share)
    squares = ours[:, SQUARES] + theirs[:, SQUARES] + surprise**2
    return np.column_stack([count, ours[:, MEAN] + gap * share, squares]), surprise
