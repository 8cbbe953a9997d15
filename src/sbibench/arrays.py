"""Array types, random streams and the small numerics that everything shares."""

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rng = np.random.Generator


def stream(*coordinates: str | int | None) -> Rng:
    """A generator that depends on these coordinates and on nothing else."""
    digest = hashlib.sha256(json.dumps(coordinates).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def array_digest(values: Array) -> str:
    return hashlib.sha256(values.tobytes()).hexdigest()


def draw_seed(rng: Rng) -> int:
    """A seed for a library that keeps its own generator."""
    return int(rng.integers(2**32))


def log_normal(value: Array, mean: Array | float, sd: Array | float) -> Array:
    """Elementwise log N(value; mean, sd²)."""
    return -0.5 * ((value - mean) / sd) ** 2 - np.log(sd) - 0.5 * np.log(2 * np.pi)


def log_mean_exp(values: Array) -> float:
    peak = values.max()
    return float(peak + np.log(np.exp(values - peak).mean())) if peak > -np.inf else -np.inf


def normalised_weights(log_weights: Array) -> Array:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def effective_size(weights: Array) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def resample(weights: Array, size: int, rng: Rng) -> Array:
    """Indices by systematic resampling, shuffled so that any slice is a fair sample."""
    cumulative = np.cumsum(weights)
    positions = (rng.random() + np.arange(size)) / size * cumulative[-1]
    return rng.permutation(np.searchsorted(cumulative, positions, side="right"))


def succeeded(x: Array) -> Array:
    """Which simulations (n, dim_x) gave usable data, (n,)."""
    return np.asarray(np.isfinite(x).all(1))


def distinct_share(draws: Array) -> float:
    if len(np.unique(draws.reshape(len(draws), -1)[:, 0])) == len(draws):  # far quicker than rows
        return 1.0
    return len(np.unique(draws, axis=0)) / len(draws)


def spread(values: Array) -> Array:
    """Per column, a standard deviation that outliers cannot inflate; 1 for a constant column."""
    low, high = np.quantile(values, [0.025, 0.975], axis=0)
    scale = np.where(high > low, (high - low) / 3.92, values.std(0))
    return np.where(np.ptp(values, axis=0) > 0, scale, 1.0)
