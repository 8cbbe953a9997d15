"""Counts from a decaying source, at five times."""

import numpy as np
import torch
from scipy.stats import poisson

from sbibench.arrays import Array, Rng
from sbibench.task import Data, Task


def expected_counts(theta: Array) -> Array:
    return theta[:, :1] * np.exp(-theta[:, 1:] * np.arange(5))


class MyTask(Task):
    # Any torch distribution over vectors, or a list of independent ones.
    prior = torch.distributions.Uniform(torch.tensor([1.0, 0.0]), torch.tensor([20.0, 1.0]))
    data = Data((5,), "counts")  # or "real", "positive", "binary"
    parameter_names = ("activity", "rate")

    def simulate(self, theta: Array, rng: Rng) -> Array:
        """(n, 2) → (n, 5). Take all randomness from `rng`, and return NaN for a failure."""
        return rng.poisson(expected_counts(theta))

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        """(n, 2) and (n or 1, 5) → (n,). It gives references; delete it if you have none."""
        return poisson.logpmf(x, expected_counts(theta)).sum(1)
