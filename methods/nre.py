"""Neural ratio estimation with the contrastive loss (Durkan, Murray and Papamakarios 2020).

A critic f picks each simulation's θ out of the batch, −log [exp f(θ, x) / Σ_m exp f(θ_m, x)],
and so learns log p(x | θ) up to a term in x. Departure: f compares separate embeddings of θ and
x, so the whole batch serves as atoms for the price of one matrix product.
"""

from dataclasses import replace

from torch import Tensor, nn

from sbibench.arrays import Array, Rng
from sbibench.likelihood_posterior import posterior_of
from sbibench.method import Infer, Posterior, Problem, drop_failed, method
from sbibench.neural.networks import as_tensor, evaluate, summary_network
from sbibench.neural.trainer import train
from sbibench.neural.validity import fit_log_success
from sbibench.task import Data
from sbibench.transforms import DataTransform


NUM_HEADS, HEAD_DIM = 4, 16


class Critic(nn.Module):
    """f(θ, x) = log Σ_k exp(a_k(θ) + b_k(x) − ‖φ_k(θ) − ψ_k(x)‖²/2).

    One head alone could not hold a sharp peak on top of broad tails.
    """

    def __init__(self, dim_theta: int, data: Data, width: int) -> None:
        super().__init__()
        num_outputs = NUM_HEADS * (1 + HEAD_DIM)
        self.of_theta = summary_network(Data((dim_theta,)), num_outputs, width)
        self.of_x = summary_network(data, num_outputs, width)

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        """(m, dim_theta) and (n, dim_x) → (n, m)."""
        (a, phi), (b, psi) = _heads(self.of_theta(z)), _heads(self.of_x(y))
        heads = (a.mT + b).baddbmm(psi, phi.mT)  # (heads, n, m)
        peak = heads.detach().amax(0)
        # The floor keeps subnormal numbers, which are very slow, out of the gradient.
        return peak + (heads - peak).clamp(-30).exp().sum(0).log()


def _heads(output: Tensor) -> tuple[Tensor, Tensor]:
    """Offsets (heads, n, 1), with the squared norms taken in, and embeddings (heads, n, dim)."""
    offset, embedding = output.unflatten(1, (NUM_HEADS, -1)).transpose(0, 1).split([1, HEAD_DIM], 2)
    embedding = embedding * SCALES
    return offset - embedding.square().sum(2, keepdim=True) / 2, embedding

import torch
SCALES = torch.tensor([.5,1,2,4.])[:,None,None]

@method(amortized=True)
def fit(problem: Problem, *, width: int = 64, effort: float = 1.0) -> Infer:
    prior, data = problem.prior, problem.data
    simulations = problem.simulate_from_prior(problem.budget)
    theta, x = drop_failed(*simulations)
    data_transform = DataTransform.fit(data.values, x, data.point_dim)
    critic = Critic(prior.dim, data, width)

    def loss(z: Tensor, y: Tensor) -> Tensor:
        return -critic(z, y).log_softmax(1).diagonal()

    pairs = as_tensor(prior.transform.forward(theta)), as_tensor(data_transform.forward(x))
    train(critic, loss, pairs, problem.rng, effort=effort)
    log_success = fit_log_success(problem, *simulations)

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        y = as_tensor(data_transform.forward(x_o[None]))

        def log_ratio(theta: Array) -> Array:
            z = prior.transform.forward(theta)
            return evaluate(lambda block: critic(block, y)[0], z) + log_success(theta)

        posterior = posterior_of(log_ratio, prior, num_draws, rng)
        return replace(posterior, log_evidence=None, no_evidence="a ratio carries no evidence")

    return infer
