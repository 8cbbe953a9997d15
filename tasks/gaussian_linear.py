"""Gaussian prior and Gaussian noise in 10 dimensions (Lueckmann et al. 2021).

θ ~ N(0, 0.1·I) and x ~ N(θ, 0.1·I); both 0.1 are variances.
"""

import numpy as np

from sbibench import priors
from sbibench.arrays import Array, Rng, log_normal
from sbibench.task import Data, Solution, Task

VARIANCE = 0.1
SD = np.sqrt(VARIANCE)


class GaussianLinear(Task):
    def __init__(self, dim: int = 10) -> None:
        self.prior = priors.normal(np.zeros(dim), VARIANCE * np.eye(dim))
        self.data = Data((dim,))

    def simulate(self, theta: Array, rng: Rng) -> Array:
        return rng.normal(theta, SD)

    def simulate_misspecified(self, theta: Array, severity: float, rng: Rng) -> Array:
        """The noise is up to three times as large as the model says."""
        return rng.normal(theta, SD * (1 + 2 * severity))

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        return log_normal(x, theta, SD).sum(1)

    def closed_form(self, x_o: Array, num_draws: int, rng: Rng) -> Solution:
        draws = rng.normal(x_o / 2, np.sqrt(VARIANCE / 2), (num_draws, len(x_o)))
        return Solution(draws, log_normal(x_o, 0.0, np.sqrt(2 * VARIANCE)).sum())
