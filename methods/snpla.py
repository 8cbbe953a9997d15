"""Sequential neural posterior and likelihood approximation (Wiqvist, Frellsen and Picchini 2021).

Each round trains a likelihood l on all simulations, and then q(θ | x_o) by the reverse KL:

    E_q [log q(θ | x_o) − log p(θ) − log l(x_o | θ)].

Round r simulates from q, and a share exp(−0.7·(r − 1)) from the prior. Departures: each round's q
starts from NPE's loss, not only the first; the reverse KL then moves only its biases; and the
gradient is the score function's, since a mixture has no reparameterisation.
"""

import math

import numpy as np
import torch
from torch import Tensor

from sbibench.arrays import Array, Rng
from sbibench.method import Infer, Posterior, Problem, method
from sbibench.neural.networks import as_tensor
from sbibench.neural.trainer import train

from ._rounds import from_posterior, in_rounds
from .nle import trained_likelihood
from .npe import trained_network

PRIOR_DECAY = 0.7
START_EFFORT, REVERSE_EFFORT = 0.5, 0.3  # beside that of the likelihood
NUM_NOISE_ROWS = 5000  # the trainer sizes its batches and its validation by these
WORST_GAP = 1e6
MAX_GAP = 20.0  # nats; a draw that is worse than the median by more counts as this bad


@method(amortized=False, any_set_size=True, saves=True)
def fit(problem: Problem, *, num_rounds: int = 5, width: int = 64, effort: float = 1.0) -> Infer:
    prior_shares = (math.exp(-PRIOR_DECAY * done) for done in range(1, num_rounds))

    def propose(problem: Problem, infer: Infer, size: int) -> Array:
        from_prior = problem.rng.random((size, 1)) < next(prior_shares)
        theta = from_posterior(problem, infer, size)
        return np.where(from_prior, problem.prior.sample(size, problem.rng), theta)

    def learn(problem: Problem, theta: Array, x: Array, effort: float) -> Infer:
        likelihood = trained_likelihood(problem, theta, x, effort, width)
        log_likelihood = likelihood.given(problem.x_o)
        q = trained_network(problem, theta, x, START_EFFORT * effort, width)
        with torch.no_grad():
            summary = q.summary(as_tensor(q.input(problem.x_o[None])))

        def reverse_kl(rows: Tensor) -> Tensor:
            """Its value is the KL less a constant, and its gradient the score function's."""
            uniform = torch.rand(2, len(rows), problem.prior.dim, dtype=torch.float64)
            z = q.density.sample(summary.to(rows), uniform.to(rows.device))
            flat = z.double().numpy(force=True)
            theta = problem.prior.scaling.inverse(flat)
            log_joint = q.log_prior(flat) + log_likelihood(theta)
            log_q = q.density.log_prob(z, summary.to(rows))
            # The posterior is q on what the prior allows, so other draws only take mass away.
            allowed = torch.as_tensor(problem.prior.contains(theta), device=z.device)
            if not allowed.any():
                return WORST_GAP + 0 * log_q
            gap = (log_q.detach() - as_tensor(log_joint).to(z)).nan_to_num()
            # A q that is pushed off the prior's box would pass its underflow for entropy.
            gap = gap.where(log_q > -MAX_GAP * problem.prior.dim, WORST_GAP)
            gap = gap.clamp(max=gap[allowed].median() + MAX_GAP)
            gap = gap.where(allowed, gap[allowed].mean()) - allowed.to(gap).mean().log()
            return gap + (gap - gap.mean()) * (log_q - log_q.detach())

        # Only biases and gates move: x_o is fixed, and the matrices would diverge on this noise.
        for weights in q.density.parameters():
            weights.requires_grad_(weights.squeeze().ndim <= 1)
        rows = [torch.zeros(NUM_NOISE_ROWS)]
        train(problem, q.density, reverse_kl, rows, REVERSE_EFFORT * effort, sound_start=False)

        def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
            return likelihood.added_to(q.infer(x_o, num_draws, rng), x_o)

        return infer

    return in_rounds(problem, learn, num_rounds, effort, propose)
