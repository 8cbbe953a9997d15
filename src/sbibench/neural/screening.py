"""Finds the columns of the data that are pure noise, which a network would otherwise overfit.

A block of columns that is independent of θ and of all other columns says nothing about θ. Two
variables count as dependent if cosines of their ranks correlate (Neyman's smooth test).
"""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri
from scipy.stats import rankdata

from sbibench.arrays import Array, Rng
from sbibench.method import Problem
from sbibench.transforms import DataTransform

# A network copes with fewer idle columns, and a test can miss a dependence.
MIN_NOISE_COLUMNS = 16
MAX_COLUMNS = 1000  # the test takes time and memory with their square
MIN_ROWS, MAX_ROWS = 200, 10_000
NUM_COSINES = 4
FALSE_LINK_RATE = 1e-4  # over all pairs
NUM_PERMUTATIONS = 99


class DataInput:
    """Data (n, dim_x) as a network takes it: scaled, and without noise. `data` describes that."""

    def __init__(self, problem: Problem, theta: Array, x: Array) -> None:
        data, kept = problem.data, informative_columns(problem, theta, x)
        self.columns = np.tile(kept, data.num_points)
        self.data = data if kept.all() else replace(data, shape=(int(kept.sum()),))
        self.transform = DataTransform.of(self.data, x[:, self.columns])

    def __call__(self, x: Array) -> Array:
        return self.transform.forward(x[:, self.columns[: x.shape[1]]])  # a set may be shorter


def informative_columns(problem: Problem, theta: Array, x: Array) -> Array:
    """Which values of a point to keep, (point_dim,). Only a vector can lose any."""
    if problem.data.structure != "vector":
        return np.ones(problem.data.point_dim, dtype=bool)
    return ~noise_columns(theta, x, problem.rng)


def noise_columns(theta: Array, x: Array, rng: Rng) -> Array:
    """Which columns of x (n, dim_x) are noise, (dim_x,)."""
    none, dim_theta = np.zeros(x.shape[1], dtype=bool), theta.shape[1]
    if not MIN_NOISE_COLUMNS < x.shape[1] <= MAX_COLUMNS or len(x) < MIN_ROWS:
        return none
    features = _rank_cosines(np.hstack([theta, x])[:MAX_ROWS])
    statistic = _dependence(features, features)
    linked = statistic > chdtri(NUM_COSINES**2, FALSE_LINK_RATE / statistic.size)
    group = connected_components(linked)[1]
    noise = ~np.isin(group, group[:dim_theta])
    if not MIN_NOISE_COLUMNS <= noise.sum() < x.shape[1]:
        return none
    # Many columns may each be too weak to be linked, and still inform θ together.
    of_theta, of_noise = features[:, :dim_theta], features[:, noise]
    if _changes_a_correlation(of_theta, of_noise[..., 0]):
        return none
    pooled = _dependence(of_theta, of_noise).sum()
    by_chance = (
        _dependence(rng.permutation(of_theta), of_noise).sum() for _ in range(NUM_PERMUTATIONS)
    )
    return noise[dim_theta:] if any(value >= pooled for value in by_chance) else none


def _changes_a_correlation(of_theta: Array, columns: Array) -> bool:
    """As the frequency of a wave does, whose values each look the same under any θ."""
    squares, size = columns**2, len(columns)
    variance = (squares.T @ squares - (columns.T @ columns) ** 2 / size) / size
    threshold = chdtri(NUM_COSINES, FALSE_LINK_RATE / variance.size / of_theta.shape[1])
    return any(
        np.any(
            sum(((columns.T * f) @ columns) ** 2 for f in cosines) > threshold * variance + 1e-12
        )
        for cosines in of_theta.transpose(1, 2, 0)
    )


def _rank_cosines(values: Array) -> Array:
    """(n, columns) → (n, columns, NUM_COSINES), white within each column, also if it has ties."""
    shares = (rankdata(values.T, axis=1) - 0.5) / len(values)
    cosines = np.cos(np.pi * shares[..., None] * np.arange(1, NUM_COSINES + 1))
    basis, strength, _ = np.linalg.svd(cosines - cosines.mean(1, keepdims=True), False)
    return np.ascontiguousarray((basis * (strength[:, None] > 1e-6)).swapaxes(0, 1), np.float32)


def _dependence(first: Array, second: Array) -> Array:
    """For each pair of columns, a statistic that is χ² if they are independent."""
    return len(first) * (np.tensordot(first, second, (0, 0)) ** 2).sum((1, 3))
