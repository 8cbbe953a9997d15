"""Uniform prior and Gaussian noise in 10 dimensions (Lueckmann et al. 2021).

θ ~ U[−1, 1]¹⁰ and x ~ N(θ, 0.1·I); the posterior is a truncated Gaussian.
"""

import numpy as np

from sbibench import priors
from sbibench.arrays import Array, Rng
from sbibench.task import Solution

from . import _truncated_normal
from .gaussian_linear import SD, GaussianLinear


class GaussianLinearUniform(GaussianLinear):
    def __init__(self, dim: int = 10) -> None:
        super().__init__(dim)
        self.prior = priors.uniform(-np.ones(dim), np.ones(dim))

    def closed_form(self, x_o: Array, num_draws: int, rng: Rng) -> Solution:
        log_evidence = (_truncated_normal.log_mass(x_o, SD, 1) - np.log(2)).sum()
        return Solution(_truncated_normal.sample(x_o, SD, 1, num_draws, rng), log_evidence)
