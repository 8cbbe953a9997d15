"""A planted fault: JANA with noise on its likelihood network's weights, and a sound posterior.

Plain SBC cannot see this damage, and joint SBC should.
"""

import torch

from sbibench.method import Infer, Problem, method

from .jana import Networks


@method(amortized=True, any_set_size=True, saves=True)
def fit(problem: Problem, *, damage: float = 0.02, width: int = 64, effort: float = 1.0) -> Infer:
    """`damage` is the standard deviation of the noise."""
    networks = Networks(problem, width, effort)
    model = networks.learn(mmd_weight=1.0)
    for weights in networks.likelihood.parameters():
        weights.data += damage * torch.randn_like(weights)
    return model
