"""N(mean, sd²) restricted to [−bound, bound], accurate when the mean lies far outside."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from sbibench.arrays import Array, Rng


def _log_cdfs(mean: Array, sd: Array | float, bound: float) -> tuple[Array, Array]:
    # Mirrored so that the interval lies in the lower tail, where the CDF keeps its digits.
    return log_ndtr((-bound - np.abs(mean)) / sd), log_ndtr((bound - np.abs(mean)) / sd)


def log_mass(mean: Array, sd: Array | float, bound: float) -> Array:
    """Elementwise log probability of the interval."""
    low, high = _log_cdfs(mean, sd, bound)
    return high + np.log1p(-np.exp(low - high))


def sample(mean: Array, sd: Array | float, bound: float, num_draws: int, rng: Rng) -> Array:
    """mean (dim,) and sd (a number, or (num_draws, 1)) → (num_draws, dim)."""
    low, high = _log_cdfs(mean, sd, bound)
    share = rng.random((num_draws, len(mean)))
    standard = ndtri_exp(np.logaddexp(low + np.log(share), high + np.log1p(-share)))
    return (mean + np.where(mean < 0, -sd, sd) * standard).clip(-bound, bound)
