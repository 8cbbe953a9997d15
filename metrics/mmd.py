"""Squared maximum mean discrepancy from the reference, as in Lueckmann et al. (2021).

The unbiased estimate (Gretton et al. 2012), in the task's own units, with the kernel
exp(−‖a − b‖²/(2σ²)) and σ the median distance within the reference. Pairs of copies are left out,
as a point with itself is. Large sets are split at random into parts, whose estimates are averaged.
"""

import math
from collections.abc import Iterator

import numpy as np

from sbibench.arrays import Array, Rng
from sbibench.errors import InputError
from sbibench.metric import metric
from sbibench.samples import merge_copies, thinned

PART_SIZE = 10_000
BLOCK_SIZE = 32  # rows; their distances to a whole part stay in the processor's cache


@metric(ideal=0.0)
def score(draws: Array, reference: Array, rng: Rng) -> float:
    centre = np.median(reference, axis=0)
    bandwidth = median_distance(thinned(reference, PART_SIZE, rng) - centre, rng)
    if bandwidth == 0:
        raise InputError("Most reference draws are identical, so the kernel has no bandwidth.")
    first = _parts((draws - centre) / bandwidth, "draws", rng)
    second = _parts((reference - centre) / bandwidth, "reference draws", rng)
    num_pairs = max(len(first), len(second))
    across = [_across(*first[k % len(first)], *second[k % len(second)]) for k in range(num_pairs)]
    within = [np.mean([_within(*part) for part in parts]) for parts in (first, second)]
    return sum(within) - 2 * np.mean(across)


def median_distance(points: Array, rng: Rng) -> float:
    """Exact, without holding all distances: random pairs bracket it, and a pass counts the rest."""
    num_pairs = len(points) * (len(points) - 1) // 2
    if num_pairs == 0:
        return 0.0
    first, offset = rng.integers((0, 1), len(points), (100_000, 2)).T
    sampled = sum((column[first] - column[first - offset]) ** 2 for column in points.T)
    # Nine standard errors to each side, and a margin for rounding.
    low, high = np.quantile(sampled, [0.485, 0.515]) * [1 - 1e-6, 1 + 1e-6]
    if high == 0:
        return 0.0
    num_below, inside = 0, []
    for _, squared in _squared_distances(points, None):
        below = squared < low
        num_below += int(np.count_nonzero(below))
        inside.append(squared[~below & (squared <= high)])
    middle = [(num_pairs - 1) // 2 - num_below, num_pairs // 2 - num_below]
    return float(np.sqrt(np.partition(np.concatenate(inside), middle)[middle]).mean())


def _parts(points: Array, name: str, rng: Rng) -> list[tuple[Array, Array]]:
    distinct, shares = merge_copies(points, name)
    parts = np.array_split(rng.permutation(len(distinct)), math.ceil(len(distinct) / PART_SIZE))
    return [(distinct[rows], shares[rows] / shares[rows].sum()) for rows in parts]


def _across(first: Array, first_shares: Array, second: Array, second_shares: Array) -> float:
    blocks = _squared_distances(first, second)
    return sum(first_shares[rows] @ _kernel(squared) @ second_shares for rows, squared in blocks)


def _within(points: Array, shares: Array) -> float:
    blocks = _squared_distances(points - np.median(points, axis=0), None)
    total = sum(shares[rows] @ _kernel(squared) @ shares[rows.start :] for rows, squared in blocks)
    return 2 * total / (1 - shares @ shares)


def _kernel(squared: Array) -> Array:
    # In place. The cap keeps exp off its slow path for results that underflow.
    squared.clip(0, 200, out=squared)
    squared *= -0.5
    return np.exp(squared, out=squared)


def _squared_distances(first: Array, second: Array | None) -> Iterator[tuple[slice, Array]]:
    """Blocks of rows. Without `second`: to the later points of `first`, and ∞ for the others."""
    other = first if second is None else second
    left = np.column_stack([-2 * first, (first**2).sum(1), np.ones(len(first))])
    right = np.vstack([other.T, np.ones(len(other)), (other**2).sum(1)])
    for start in range(0, len(first), BLOCK_SIZE):
        rows = slice(start, start + BLOCK_SIZE)
        squared = left[rows] @ right[:, start if second is None else 0 :]
        if second is None:
            squared[np.tril_indices(len(squared))] = np.inf
        yield rows, squared
