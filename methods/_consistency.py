"""The self-consistency loss (Schmitt et al. 2024).

ℓ(θ) = log p(θ) + log l(x | θ) − log q(θ | x) is constant in θ if q is the posterior of l, so the
loss is λ·Var_k ℓ(θ_k), over the simulation's own θ and K − 1 detached draws from a proposal.

Departures: draws of zero likelihood are left out of the variance, which would be NaN. And unless
`damped` is off, a data set's λ is divided by the sd of ℓ where that exceeds 1. The minimum is
the same, and one λ then serves all tasks: undamped, training diverges on sharp likelihoods.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from sbibench.arrays import Array
from sbibench.errors import InputError, choose
from sbibench.method import Problem
from sbibench.neural.networks import as_tensor
from sbibench.neural.posterior import PosteriorNetwork

NUM_ROWS = 32  # of each batch; the paper's batch size

# θ (K·rows, dim_theta) in the task's units, the same as z, and the rows' data, repeated K times
LogLikelihood = Callable[[Array, Tensor, Tensor], Tensor]


class Consistency:
    """λ is 0 until the share `warm_up` of training; then it steps, or rises until the end."""

    def __init__(
        self,
        problem: Problem,
        num_draws: int,
        weight: float,
        warm_up: float,
        schedule: str,
        proposal: str,
        damped: bool,
    ) -> None:
        problem.prior.require_density()
        if num_draws < 2 or weight < 0 or not 0 <= warm_up < 1:
            raise InputError("Valid: `num_draws` from 2, `weight` from 0, `warm_up` in [0, 1).")
        self.problem, self.num_draws, self.weight = problem, num_draws, weight
        self.warm_up, self.damped = warm_up, damped
        self.rises = choose("schedule", schedule, ["step", "linear"]) == "linear"
        self.from_prior = choose("proposal", proposal, ["posterior", "prior"]) == "prior"

    def weight_at(self, share_done: float) -> float:
        progress = (share_done - self.warm_up) / (1 - self.warm_up)
        return 0.0 if progress < 0 else self.weight * (progress if self.rises else 1)

    def penalty(
        self,
        q: PosteriorNetwork,
        log_likelihood: LogLikelihood,
        share_done: float,
        *batch: Tensor,
    ) -> Tensor | float:
        """The batch is z and y as q encodes them, and the data as `log_likelihood` takes it."""
        if not (weight := self.weight_at(share_done)):
            return 0.0
        z, y, data = (part[:NUM_ROWS] for part in batch)
        # The likelihood is of the whole set, so q must not see a subset.
        summaries = q.summary.eval()(y)
        q.summary.train()
        z = torch.cat([z[None], self._propose(q, summaries).to(z)])  # (K, rows, dim_theta)
        flat = z.flatten(0, 1).double().numpy(force=True)
        theta, repeated = q.prior.scaling.inverse(flat), torch.cat([data] * self.num_draws)
        log_joint = as_tensor(q.log_prior(flat)).to(z) + log_likelihood(
            theta, z.flatten(0, 1), repeated
        )
        variance = finite_variance(log_joint.view(len(z), -1) - q.density.log_prob(z, summaries))
        if self.damped:
            variance = variance / variance.detach().clamp(1).sqrt()
        return weight * variance.mean()

    def _propose(self, q: PosteriorNetwork, summaries: Tensor) -> Tensor:
        size, rng = self.num_draws - 1, self.problem.rng
        if not self.from_prior:
            return q.sample(summaries, size, rng)
        theta = q.prior.sample(size * len(summaries), rng)
        return as_tensor(q.prior.scaling.forward(theta)).view(size, len(summaries), -1)


def finite_variance(values: Tensor) -> Tensor:
    """(K, rows) → (rows,): the variance of each column's finite values, or 0 if it has none."""
    finite = values.abs() < 1e15  # larger ones would overflow when squared
    values, count = values.where(finite, 0), finite.sum(0).clamp(1)
    return ((values - values.sum(0) / count) * finite).square().sum(0) / count
