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
from sbibench.neural.networks import as_tensor, evaluate, residual_network, summary_network
from sbibench.neural.trainer import train
from sbibench.neural.validity import fit_log_success
from sbibench.task import Data
from sbibench.transforms import DataTransform


class Critic(nn.Module):
    """f(θ, x) = b(θ) − ‖φ(θ) − ψ(x)‖²/2, without its term in x alone."""

    def __init__(self, dim_theta: int, data: Data, width: int) -> None:
        super().__init__()
        self.of_theta = nn.Sequential(
            residual_network(dim_theta, width), nn.Linear(width, width + 1)
        )
        self.of_x = summary_network(data, width, width)

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        """(m, dim_theta) and (n, dim_x) → (n, m)."""
        output = self.of_theta(z)
        bias, embedding = output[:, 0], output[:, 1:]
        return (bias - embedding.square().sum(1) / 2).addmm(self.of_x(y), embedding.T)


@method(amortized=True)
def fit(problem: Problem, *, width: int = 64, effort: float = 1.0) -> Infer:
    return learn(problem, *problem.simulate_from_prior(problem.budget), width, effort)


def learn(problem: Problem, theta: Array, x: Array, width: int, effort: float) -> Infer:
    """Trains on simulations from any proposal, the failed ones included."""
    prior, data, log_success = problem.prior, problem.data, fit_log_success(problem, theta, x)
    theta, x = drop_failed(theta, x)
    data_transform = DataTransform.fit(data.values, x, data.point_dim)
    critic = Critic(prior.dim, data, width)

    def loss(z: Tensor, y: Tensor) -> Tensor:
        return -critic(z, y).log_softmax(1).diagonal()

    pairs = as_tensor(prior.transform.forward(theta)), as_tensor(data_transform.forward(x))
    train(critic, loss, pairs, problem.rng, effort=effort)

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        y = as_tensor(data_transform.forward(x_o[None]))

        def log_ratio(theta: Array) -> Array:
            z = prior.transform.forward(theta)
            return evaluate(lambda block: critic(block, y)[0], z) + log_success(theta)

        posterior = posterior_of(log_ratio, prior, num_draws, rng)
        return replace(posterior, log_evidence=None, no_evidence="a ratio carries no evidence")

    return infer
