"""Oscillating prey and predator populations (Lueckmann et al. 2021).

X′ = αX − βXY and Y′ = −γY + δXY, from (30, 1). x holds the prey and then the predators at
t = 0, 2.1, …, 18.9, clamped to [10⁻¹⁰, 10⁴], with log-normal noise of sd 0.1.
"""

import math

import numpy as np

from sbibench import priors
from sbibench.arrays import Array, Rng, log_normal
from sbibench.ode import right_hand_side, solve_ode
from sbibench.task import Data, Task

TIMES = 2.1 * np.arange(10)
NOISE_SD = 0.1


@right_hand_side
def _log_growth(state: Array, theta: Array, slope: Array) -> None:
    """In log X and log Y, so that populations near extinction keep their relative accuracy."""
    slope[0] = theta[0] - theta[1] * math.exp(state[1])
    slope[1] = theta[3] * math.exp(state[0]) - theta[2]


def log_populations(theta: Array) -> Array:
    """(n, 4) → (n, 20)."""
    states = solve_ode(_log_growth, np.log([30.0, 1.0]), theta, TIMES)
    return states.transpose(0, 2, 1).reshape(-1, 20).clip(np.log(1e-10), np.log(1e4))


class LotkaVolterra(Task):
    prior = priors.log_normal([-0.125, -3, -0.125, -3], [0.5] * 4)
    data = Data((20,), "positive")
    parameter_names = ("α", "β", "γ", "δ")

    def simulate(self, theta: Array, rng: Rng) -> Array:
        return np.exp(rng.normal(log_populations(theta), NOISE_SD))

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        log_x = np.log(x)
        log_density = (log_normal(log_x, log_populations(theta), NOISE_SD) - log_x).sum(1)
        return np.where(np.isnan(log_density), -np.inf, log_density)
