"""The task that methods and metrics are checked on."""

import numpy as np
from scipy.stats import truncnorm

from sbibench import priors
from sbibench.arrays import Array, Rng, log_normal
from sbibench.task import Data, Solution, Task

LOW, HIGH, SD = np.array([1.0, -30.0]), np.array([2.0, -10.0]), np.array([0.15, 3.0, 1.0])


class Trial(Task):
    """Two parameters with noise, and a third value of pure noise, so that no shapes coincide."""

    prior = priors.uniform(LOW, HIGH)
    data = Data((3,))
    x_o = np.array([1.05, -12.0, 0.5])  # near a corner, where draws tend to leak

    def simulate(self, theta: Array, rng: Rng) -> Array:
        return rng.normal(np.pad(theta, [(0, 0), (0, 1)]), SD)

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        return log_normal(x, np.pad(theta, [(0, 0), (0, 1)]), SD).sum(1)

    def closed_form(self, x_o: Array, num_draws: int, rng: Rng) -> Solution:
        mean, sd = x_o[:2], SD[:2]
        posterior = truncnorm((LOW - mean) / sd, (HIGH - mean) / sd, mean, sd)
        draws = posterior.rvs((num_draws, 2), rng)
        return Solution(draws, self.log_joint(draws[:1], x_o)[0] - posterior.logpdf(draws[0]).sum())
