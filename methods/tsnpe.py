"""Truncated sequential neural posterior estimation (Deistler, Gonçalves and Macke 2022).

Each round simulates from the prior, restricted to where the last q(θ | x_o) has all but ε of its
mass. There the proposal is the prior up to a factor, so NPE's loss needs no correction.
Departure: the sampler draws from that region, since rejection stalls once it is small.
"""

import numpy as np

from sbibench.arrays import Array
from sbibench.method import Infer, Problem, method
from sbibench.sampling.smc import sample_posterior

from ._rounds import in_rounds
from .npe import trained_network

# The region's edge falls as q to this power: steeply, but so that tempering can find the region.
STEEPNESS = 10


@method(amortized=False, any_set_size=True, saves=True)
def fit(
    problem: Problem,
    *,
    num_rounds: int = 5,
    epsilon: float = 1e-3,
    width: int = 64,
    effort: float = 1.0,
) -> Infer:
    def from_truncated_prior(problem: Problem, infer: Infer, size: int) -> Array:
        q = infer(problem.x_o, round(20 / epsilon), problem.rng)
        log_prob = q.log_prob
        assert log_prob is not None
        threshold = np.quantile(log_prob(q.draws), epsilon)

        def log_inside(theta: Array) -> Array:
            return STEEPNESS * (log_prob(theta) - threshold).clip(max=0)

        return sample_posterior(log_inside, problem.prior, size, problem.rng).draws

    def learn(problem: Problem, theta: Array, x: Array, effort: float) -> Infer:
        return trained_network(problem, theta, x, effort, width).infer

    return in_rounds(problem, learn, num_rounds, effort, from_truncated_prior)
