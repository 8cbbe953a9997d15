"""Checks and preparation of posterior draws, shared by the metrics and the harness."""

import numpy as np
from numpy.typing import ArrayLike

from sbibench.arrays import Array, Rng, effective_size, resample
from sbibench.errors import InputError

MAX_DRAWS = 1_000_000
MAX_PARAMETERS = 200
MIN_DISTINCT_DRAWS = 20
MAX_POINT_MASS = 0.02  # beyond what uneven resampling explains; it could hide 0.01 of C2ST


def checked_draws(values: ArrayLike, name: str, max_parameters: int = MAX_PARAMETERS) -> Array:
    """A finite array (n, dim) of doubles. A vector is taken as draws of one parameter."""
    draws = np.asarray(values)
    if draws.dtype.kind not in "fiu":
        raise InputError(f"The {name} must be real numbers, not {draws.dtype}.")
    if draws.size == 0:
        raise InputError(f"The {name} are empty.")
    draws = draws[:, None] if draws.ndim == 1 else draws
    if draws.ndim != 2:
        raise InputError(f"The {name} have the shape {draws.shape}, not (draws, parameters).")
    if len(draws) > MAX_DRAWS or draws.shape[1] > max_parameters:
        raise InputError(
            f"The {name} have {len(draws):,} rows of {draws.shape[1]:,} parameters; the limits "
            f"are {MAX_DRAWS:,} rows and {max_parameters} parameters. Each row must be one draw."
        )
    if len(bad := np.flatnonzero(~np.isfinite(draws).all(1))):
        raise InputError(
            f"The {name} have NaN or infinite values in {len(bad):,} of {len(draws):,} rows, "
            f"first in draw {bad[0] + 1}."
        )
    return draws.astype(float, copy=False)


def equally_weighted(draws: Array, weights: ArrayLike | None, size: int, rng: Rng) -> Array:
    """Turns weights into copies, so that no metric can overlook them."""
    if weights is None:
        return draws
    weights = checked_weights(weights, len(draws))
    return draws[resample(weights / weights.max(), size, rng)]


def checked_weights(given: ArrayLike, num_draws: int) -> Array:
    weights = np.asarray(given, dtype=float).reshape(-1)
    if len(weights) != num_draws:
        raise InputError(f"There are {len(weights):,} weights for {num_draws:,} draws.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError("Weights must be finite, not negative, and not all zero.")
    return weights


def thinned(draws: Array, size: int, rng: Rng) -> Array:
    """At most `size` draws, picked at random: the first ones may all come from one chain."""
    return draws if len(draws) <= size else draws[rng.choice(len(draws), size, replace=False)]


def group_copies(draws: Array) -> Array:
    """Per row, the number of its distinct value, counted in order of first appearance."""
    _, first, group = np.unique(draws, axis=0, return_index=True, return_inverse=True)
    return first.argsort().argsort()[group]


def merge_copies(draws: Array, name: str) -> tuple[Array, Array]:
    """The distinct draws (m, dim) and the share (m,) that each one has.

    Copies count as one draw of more weight. That reading would flatter a distribution that
    really has a point mass, so such draws are refused.
    """
    distinct, counts = np.unique(draws, axis=0, return_counts=True)
    shares = counts / len(draws)
    if len(distinct) < MIN_DISTINCT_DRAWS:
        raise InputError(
            f"The {name} have only {len(distinct)} distinct values; "
            f"comparing distributions takes at least {MIN_DISTINCT_DRAWS}."
        )
    if (shares - max(0.01, 5 / len(distinct))).clip(0).sum() > MAX_POINT_MASS:
        raise InputError(
            f"One value holds {shares.max():.0%} of the {name}, as after a stuck chain or with "
            "degenerate weights. A point mass cannot be compared with a density."
        )
    return distinct, shares


def effective_draws(draws: Array) -> float:
    """The number of distinct draws of equal weight that these are worth."""
    return effective_size(np.unique(draws, axis=0, return_counts=True)[1])


def check_normalised(log_q: Array, log_p: Array) -> None:
    """Refuses a density q with too much mass, which would flatter it. Both are at draws from p."""
    if np.shape(log_q) != np.shape(log_p):
        raise InputError(
            f"The log densities have the shapes {np.shape(log_q)} and {np.shape(log_p)}."
        )
    # The mean of q/p is at most 1. The cap can only lower it, and bounds its noise.
    ratio = np.exp((log_q - log_p).clip(max=3))
    if ratio.mean() > 1.1 + 5 * ratio.std() / np.sqrt(len(ratio)):
        raise InputError(f"The density is not normalised: its mass is at least {ratio.mean():.2f}.")
