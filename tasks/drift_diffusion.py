"""Choices and response times from a drift diffusion (Ratcliff 1978; priors of Radev et al. 2023).

A Wiener process with the drift v starts at w·a, and ends at 0 or a. A trial is its passage time
plus t₀, negated at the lower boundary. With `unbiased`, w is ½ and no parameter.
"""

import numpy as np
from scipy.stats import truncnorm

from sbibench.arrays import Array, Rng
from sbibench.other_priors import Marginals
from sbibench.task import Data, Task

from . import _wiener

# Mean, standard deviation and bounds.
PRIORS = {
    "v": (0, 10, -5, 5), "a": (1, 1, 0.5, 3), "t₀": (0.4, 0.2, 0.2, 1), "w": (0.5, 0.1, 0.3, 0.7)
}  # fmt: skip


class DriftDiffusion(Task):
    def __init__(
        self, num_trials: int = 100, min_trials: int | None = None, unbiased: bool = False
    ) -> None:
        self.parameter_names = tuple(PRIORS)[: 3 if unbiased else 4]
        self.prior = Marginals([
            truncnorm((low - mean) / sd, (high - mean) / sd, mean, sd)
            for mean, sd, low, high in map(PRIORS.__getitem__, self.parameter_names)
        ])  # fmt: skip
        self.data = Data(
            (num_trials, 1), structure="set", min_points=min_trials or max(1, num_trials // 2)
        )

    def simulate(self, theta: Array, rng: Rng) -> Array:
        return _wiener.trials(_with_start(theta), self.data.num_points, rng)

    def simulate_misspecified(self, theta: Array, severity: float, rng: Rng) -> Array:
        """Up to 30% of the trials are lapses: guesses that take up to 3 s longer."""
        x = self.simulate(theta, rng)
        guesses = rng.choice([-1, 1], x.shape) * (np.abs(x) + rng.uniform(0, 3, x.shape))
        return np.where(rng.random(x.shape) < 0.3 * severity, guesses, x)

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        x = np.ascontiguousarray(x, dtype=float)
        return _wiener.log_likelihood(_with_start(theta), x)


def _with_start(theta: Array) -> Array:
    return np.ascontiguousarray(
        np.pad(theta, [(0, 0), (0, 4 - theta.shape[1])], constant_values=0.5)
    )
