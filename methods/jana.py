"""Jointly amortized neural approximation (Radev et al. 2023).

A summary network h, a posterior network q and a likelihood network l share one optimiser:

    −log q(θ | h(x)) − log l(x | θ) + λ·MMD²(h(x), N(0, I)).

Together they give the evidence, as log p(θ) + log l(x | θ) − log q(θ | h(x)) at draws from q.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from sbibench.arrays import Array, Rng
from sbibench.method import Infer, JointModel, Posterior, Problem, drop_failed, method
from sbibench.neural.discrepancy import squared_mmd
from sbibench.neural.likelihood import likelihood_network
from sbibench.neural.posterior import PosteriorNetwork
from sbibench.neural.trainer import train
from sbibench.neural.whole_likelihood import WholeLikelihood

MMD_ROWS = 64  # the paper's largest batch


@method(amortized=True, any_set_size=True, saves=True)
def fit(
    problem: Problem, *, mmd_weight: float = 1.0, width: int = 64, effort: float = 1.0
) -> Infer:
    return Networks(problem, width, effort).learn(mmd_weight)


class Networks:
    def __init__(self, problem: Problem, width: int, effort: float) -> None:
        self.problem, self.effort = problem, effort
        simulations = problem.simulate_from_prior(problem.budget)
        theta, x = drop_failed(*simulations)
        self.q = PosteriorNetwork(problem, theta, x, width, summary_dim=2 * problem.prior.dim + 2)
        self.likelihood = likelihood_network(problem, theta, x, width)
        self.whole = WholeLikelihood(problem, self.likelihood, *simulations, effort)
        self.data = *self.q.encode(theta, x), self.likelihood.encode(theta, x)[1]

    def learn(
        self,
        mmd_weight: float,
        further: Callable[..., Tensor | float] = lambda *batch: 0.0,
        warm_up: float | None = None,
    ) -> JointModel:
        """`further` is one more penalty, which starts after the share `warm_up`."""
        q, likelihood, whole = self.q, self.likelihood, self.whole

        def loss(z: Tensor, y: Tensor, cells: Tensor) -> Tensor:
            return q.loss(z, y) + likelihood.loss(z, cells)

        def penalty(share_done: float, z: Tensor, y: Tensor, cells: Tensor) -> Tensor:
            summaries = q.summary(y[:MMD_ROWS])
            mmd = squared_mmd(summaries, torch.randn_like(summaries))
            return mmd_weight * mmd + further(share_done, z, y, cells)

        both = nn.ModuleList([q, likelihood])
        train(self.problem, both, loss, self.data, self.effort, penalty, upset_at=warm_up)

        def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
            return whole.added_to(q.infer(x_o, num_draws, rng), x_o)

        return JointModel(infer, whole.simulate, whole.pointwise, q.summarise)
