"""Oscillating expression of the gene Hes1 (Silk et al. 2011; Schmitt et al. 2024).

m′ = −0.03m + 1/(1 + (p₂/p₀)^h), p₁′ = −0.03p₁ + νm − k₁p₁ and p₂′ = −0.03p₂ + k₁p₁, from
(2, 5, 3). x_i ~ N(m(t_i), 1) at t = 30, 60, …, 240 minutes. Observation 1 is the measured one.
"""

import numpy as np

from sbibench import priors
from sbibench.arrays import Array, Rng, log_normal
from sbibench.ode import right_hand_side, solve_ode
from sbibench.task import Data, Task

MINUTES = 30.0 * np.arange(1, 9)
DECAY = 0.03


@right_hand_side
def _kinetics(state: Array, theta: Array, slope: Array) -> None:
    mrna, cytoplasmic, nuclear = state[0], state[1], state[2]
    threshold, hill, transport, translation = theta[0], theta[1], theta[2], theta[3]
    slope[0] = -DECAY * mrna + 1 / (1 + (nuclear / threshold) ** hill)
    slope[1] = -(DECAY + transport) * cytoplasmic + translation * mrna
    slope[2] = -DECAY * nuclear + transport * cytoplasmic


def mrna_levels(theta: Array) -> Array:
    """(n, 4) → (n, 8)."""
    return solve_ode(_kinetics, np.array([2.0, 5.0, 3.0]), theta, MINUTES)[:, :, 0]


class Hes1(Task):
    prior = priors.gamma(shape=[2, 10, 2, 2], rate=[1, 1, 50, 50])
    data = Data((8,))
    parameter_names = ("p₀", "h", "k₁", "ν")

    def simulate(self, theta: Array, rng: Rng) -> Array:
        return rng.normal(mrna_levels(theta), 1.0)

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        log_density = log_normal(x, mrna_levels(theta), 1.0).sum(1)
        return np.where(np.isnan(log_density), -np.inf, log_density)
