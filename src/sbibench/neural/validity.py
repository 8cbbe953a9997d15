"""The probability that a simulation succeeds.

A network trained on the successful simulations learns p(x | θ, success). The likelihood is that
times P(success | θ); without the factor, parameters that often fail would gain weight.
"""

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from sbibench.arrays import Array, succeeded
from sbibench.method import LogDensity, Problem
from sbibench.neural.networks import as_tensor, evaluate, residual_network
from sbibench.neural.trainer import train

WIDTH = 32


def fit_log_success(problem: Problem, theta: Array, x: Array) -> LogDensity:
    """θ ↦ log P(success | θ), from all simulations, the failed ones included."""
    success, transform = succeeded(x), problem.prior.scaling
    if success.all():
        return lambda theta: np.zeros(len(theta))
    classifier = nn.Sequential(residual_network(problem.prior.dim, WIDTH), nn.Linear(WIDTH, 1))

    def log_probability(z: Tensor, sign: Tensor | float = 1.0) -> Tensor:
        return logsigmoid(sign * classifier(z)[:, 0])

    data = as_tensor(transform.forward(theta)), as_tensor(np.where(success, 1, -1))
    train(problem, classifier, lambda z, sign: -log_probability(z, sign), data)
    return lambda theta: evaluate(log_probability, transform.forward(theta))
