"""The loop of the sequential methods."""

from collections.abc import Callable

import numpy as np

from sbibench.arrays import Array
from sbibench.method import Infer, Problem

Learn = Callable[[Problem, Array, Array, float], Infer]  # (problem, θ, x, effort)
Propose = Callable[[Problem, Infer, int], Array]

ROUND_EFFORT = 0.4  # of a full training, in all rounds but the last


def from_posterior(problem: Problem, infer: Infer, size: int) -> Array:
    return infer(problem.x_o, size, problem.rng).draws


def in_rounds(
    problem: Problem,
    learn: Learn,
    num_rounds: int,
    effort: float,
    propose: Propose = from_posterior,
) -> Infer:
    """Each round trains a new network on all simulations so far.

    That beats continuing the last one, since scaling and linear start then follow the proposal.
    """
    first_size, *later_sizes = problem.round_sizes(num_rounds)
    theta, x = problem.simulate_from_prior(first_size)
    for size in later_sizes:
        proposed = propose(problem, learn(problem, theta, x, ROUND_EFFORT * effort), size)
        theta, x = np.vstack([theta, proposed]), np.vstack([x, problem.simulate(proposed)])
    return learn(problem, theta, x, effort)
