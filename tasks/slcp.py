"""Simple likelihood, complex posterior with four mirror modes (Papamakarios et al. 2019).

θ ~ U[−3, 3]⁵. x holds four points from N((θ₁, θ₂), Σ), point after point, where
Σ₁₁ = θ₃⁴ + ε, Σ₂₂ = θ₄⁴ + ε, Σ₁₂ = tanh(θ₅)·θ₃²·θ₄² and ε = 10⁻⁶.
"""

import numpy as np

from sbibench import priors
from sbibench.arrays import Array, Rng, log_normal
from sbibench.task import Data, Task

JITTER = 1e-6


class Slcp(Task):
    prior = priors.uniform([-3] * 5, [3] * 5)
    data = Data((8,))

    def simulate(self, theta: Array, rng: Rng) -> Array:
        first_sd, slope, second_sd = _factorised(theta)
        first = first_sd * rng.standard_normal((len(theta), 4))
        second = slope * first + second_sd * rng.standard_normal((len(theta), 4))
        return (theta[:, None, :2] + np.stack([first, second], axis=2)).reshape(-1, 8)

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        first_sd, slope, second_sd = _factorised(theta)
        first, second = x[:, 0::2] - theta[:, :1], x[:, 1::2] - theta[:, 1:2]
        return (
            log_normal(first, 0.0, first_sd) + log_normal(second, slope * first, second_sd)
        ).sum(1)


def _factorised(theta: Array) -> tuple[Array, Array, Array]:
    """Σ as the first coordinate's sd, and the second's slope on it and residual sd; (n, 1) each."""
    first_scale, second_scale = theta[:, 2:3] ** 2, theta[:, 3:4] ** 2
    covariance = np.tanh(theta[:, 4:5]) * first_scale * second_scale
    first_variance = first_scale**2 + JITTER
    slope = covariance / first_variance
    return np.sqrt(first_variance), slope, np.sqrt(second_scale**2 + JITTER - slope * covariance)
