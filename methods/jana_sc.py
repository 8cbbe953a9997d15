"""JANA with the self-consistency loss on its own likelihood: NPLE-SC (Schmitt et al. 2024).

JANA's loss, plus λ·Var_k [log p(θ_k) + log l(x | θ_k) − log q(θ_k | x)]. Gradients pass through
both networks. `_consistency.py` has that term, and its departures from the paper.
"""

from functools import partial

from torch import Tensor

from sbibench.arrays import Array
from sbibench.errors import NotApplicable
from sbibench.method import Infer, Problem, method
from sbibench.neural.networks import as_tensor

from ._consistency import Consistency
from .jana import Networks


@method(amortized=True, any_set_size=True, saves=True)
def fit(
    problem: Problem,
    *,
    num_draws: int = 10,
    weight: float = 1.5,
    warm_up: float = 0.02,
    schedule: str = "step",
    proposal: str = "posterior",
    damped: bool = True,
    mmd_weight: float = 1.0,
    width: int = 64,
    effort: float = 1.0,
) -> Infer:
    consistency = Consistency(problem, num_draws, weight, warm_up, schedule, proposal, damped)
    if problem.data.structure == "image":
        raise NotApplicable("the likelihood of images has no joint density while it trains")
    networks = Networks(problem, width, effort)

    def log_likelihood(theta: Array, z: Tensor, cells: Tensor) -> Tensor:
        log_success = as_tensor(networks.whole.log_success(theta)).to(z)
        return networks.likelihood.log_prob(z, cells) + log_success

    penalty = partial(consistency.penalty, networks.q, log_likelihood)
    return networks.learn(mmd_weight, penalty, warm_up)
