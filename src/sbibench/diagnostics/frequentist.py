"""Likelihood-ratio tests and confidence regions from what a method has learned.

A posterior density over the prior's is the likelihood up to a factor, which a ratio cancels. For a
method that learns a likelihood or a ratio, that quotient is exactly its network's output.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import differential_evolution
from scipy.stats import chi2

from sbibench.arrays import Array, Rng
from sbibench.errors import InputError, NotApplicable
from sbibench.harness import NO_DENSITY, Fitted

NUM_STARTS_PER_PARAMETER = 20
# In the prior's standard deviations. A network has seen nothing beyond, where a prior is unbounded.
SEARCH_RANGE = 4.0


class LikelihoodRatio:
    """For one data set: t(θ) = 2·[max log l − log l(θ)], which Wilks's theorem makes χ²."""

    def __init__(self, fit: Fitted, x_o: Array, rng: Rng) -> None:
        self.prior = prior = fit.task.prior
        prior.require_density()
        num_starts = max(50, NUM_STARTS_PER_PARAMETER * prior.dim)
        posterior = fit.posterior(x_o, num_starts, rng, verify=False)  # a ratio cancels the mass
        if posterior.log_prob is None:
            raise NotApplicable(NO_DENSITY)
        self._log_prob = posterior.log_prob
        ends = prior.transform.inverse(np.outer([-SEARCH_RANGE, SEARCH_RANGE], np.ones(prior.dim)))
        best = differential_evolution(
            lambda theta: -self.log_likelihood(theta.T).clip(-1e30), ends.T, init=posterior.draws,
            tol=0, atol=0.005, maxiter=20 + 30 * prior.dim, polish=False, vectorized=True,
            updating="deferred", rng=rng,
        )  # fmt: skip
        self.estimate, self.maximum = best.x, -best.fun

    def log_likelihood(self, theta: Array) -> Array:
        """(n, dim_theta) → (n,), up to a constant, and −∞ outside the prior."""
        log_prior = self.prior.log_prob(theta)
        inside, values = np.isfinite(log_prior), np.full(len(theta), -np.inf)
        if inside.any():
            values[inside] = self._log_prob(theta[inside]) - log_prior[inside]
        return values

    def statistic(self, theta: ArrayLike) -> Array:
        return 2 * (self.maximum - self.log_likelihood(self.prior.checked(theta))).clip(0)

    def p_value(self, theta: ArrayLike) -> Array:
        """Of each hypothesis (n, dim_theta). It is approximate: measure its `coverage`."""
        return chi2.sf(self.statistic(theta), self.prior.dim)

    def in_region(self, theta: ArrayLike, level: float = 0.95) -> Array:
        return self.statistic(theta) < _threshold(self.prior.dim, level)


def statistics_at_truth(fit: Fitted, theta: Array, x: Array, rng: Rng) -> Array:
    """t(θ) for pairs (n, dim_theta) and (n, dim_x). A region covers θ if t is small."""
    pairs = zip(theta, x, strict=True)
    return np.concatenate([LikelihoodRatio(fit, row, rng).statistic(true) for true, row in pairs])


def coverage(statistics: Array, dim: int, level: float) -> float:
    return float((statistics < _threshold(dim, level)).mean())


def _threshold(dim: int, level: float) -> float:
    if not 0 <= level < 1:
        raise InputError(f"A confidence level lies between 0 and 1, unlike {level}.")
    return chi2.ppf(level, dim)
