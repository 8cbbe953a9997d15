"""A Gaussian bump on a falling spectrum of counts (after Kagan's and Mishra-Sharma's lectures).

A ~ U(0, 200) and μ ~ U(0, 1). In 50 bins at y = 0.1, …, 1,
x ~ Poisson(50/√y + A·exp(−(y − μ)²/(2·0.05²))).
"""

import numpy as np
from scipy.special import gammaln

from sbibench import priors
from sbibench.arrays import Array, Rng
from sbibench.task import Data, Task

BINS = np.linspace(0.1, 1, 50)
WIDTH = 0.05


def _expected_counts(theta: Array) -> Array:
    return 50 / np.sqrt(BINS) + theta[:, :1] * np.exp(-0.5 * ((BINS - theta[:, 1:]) / WIDTH) ** 2)


class BumpHunt(Task):
    prior = priors.uniform([0, 0], [200, 1])
    data = Data((50,), "counts")
    parameter_names = ("A", "μ")

    def simulate(self, theta: Array, rng: Rng) -> Array:
        return rng.poisson(_expected_counts(theta)).astype(float)

    def simulate_misspecified(self, theta: Array, severity: float, rng: Rng) -> Array:
        """The background is up to 40% higher than the model says."""
        excess = 0.4 * severity * _expected_counts(0 * theta)
        return rng.poisson(_expected_counts(theta) + excess).astype(float)

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        expected = _expected_counts(theta)
        return (x * np.log(expected) - expected - gammaln(x + 1)).sum(1)
