"""Two thin crescents of equal mass (Greenberg et al. 2019).

θ ~ U[−1, 1]², a ~ U(−π/2, π/2), r ~ N(0.1, 0.01²), and
x = (r cos a + 0.25 − |θ₁ + θ₂|/√2,  r sin a + (θ₂ − θ₁)/√2).
"""

import numpy as np

from sbibench import priors
from sbibench.arrays import Array, Rng, log_normal
from sbibench.task import Data, Solution, Task

# Rarer acceptance than this is left to the sampler.
MIN_ACCEPTANCE = 0.02


class TwoMoons(Task):
    data = Data((2,))

    def __init__(self, bound: float = 1.0, radius: float = 0.1, offset: float = 0.25) -> None:
        self.prior = priors.uniform([-bound] * 2, [bound] * 2)
        self.bound, self.radius, self.radius_sd, self.offset = bound, radius, radius / 10, offset

    def _crescent(self, size: int, rng: Rng) -> Array:
        angle = rng.uniform(-np.pi / 2, np.pi / 2, size)
        radius = rng.normal(self.radius, self.radius_sd, (size, 1))
        return radius * np.stack([np.cos(angle), np.sin(angle)], axis=1)

    def _centre(self, theta: Array) -> Array:
        folded, across = np.abs(theta.sum(1)), theta[:, 1] - theta[:, 0]
        return np.stack([self.offset - folded / np.sqrt(2), across / np.sqrt(2)], axis=1)

    def simulate(self, theta: Array, rng: Rng) -> Array:
        return self._centre(theta) + self._crescent(len(theta), rng)

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        u, v = (x - self._centre(theta)).T
        radius = np.hypot(u, v).clip(1e-300)
        # 1/π is the density of the angle and 1/radius the Jacobian of polar coordinates.
        log_density = log_normal(radius, self.radius, self.radius_sd) - np.log(np.pi * radius)
        return np.where(u > 0, log_density, -np.inf)

    def closed_form(self, x_o: Array, num_draws: int, rng: Rng) -> Solution | None:
        """Inverts the simulator: each crescent point gives two θ, if |θ₁ + θ₂| comes out ≥ 0."""
        num_proposals = int(2 * max(num_draws, 100) / MIN_ACCEPTANCE)
        centre = x_o - self._crescent(num_proposals, rng)
        folded, across = self.offset - centre[:, 0], centre[:, 1]
        along = folded * rng.choice([-1, 1], num_proposals)
        theta = np.stack([along - across, along + across], axis=1) / np.sqrt(2)
        accepted = theta[(folded >= 0) & self.prior.contains(theta)]
        acceptance = len(accepted) / num_proposals
        if acceptance < MIN_ACCEPTANCE:
            return None
        log_evidence = np.log(2 * acceptance / (2 * self.bound) ** 2)
        return Solution(
            accepted[:num_draws], log_evidence, np.sqrt((1 - acceptance) / len(accepted))
        )
