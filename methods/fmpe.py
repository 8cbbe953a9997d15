"""Flow matching posterior estimation (Wildberger et al. 2023).

A velocity field v carries noise r₀ ~ N(0, I) to the parameters r₁ along straight paths:

    ‖v(t, (1 − t)·r₀ + t·r₁, x) − (r₁ − r₀)‖²,   p(t) ∝ t^α.

Draws and densities come from solving dr/dt = v. Departure: r₁ is the white residual of a linear
fit of θ in unbounded space, and v starts as the exact field for a standard normal one.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from zuko.transforms import FreeFormJacobianTransform

from sbibench.arrays import Array, Rng, log_normal
from sbibench.method import Infer, Posterior, Problem, drop_failed, method
from sbibench.neural.linear import linear_gaussian
from sbibench.neural.networks import as_tensor, residual_network, zeroed
from sbibench.neural.screening import DataInput
from sbibench.neural.summaries import summary_network
from sbibench.neural.trainer import train
from sbibench.sampling.restriction import keep_to_prior

PATHS_PER_PAIR = 4  # they share the data's embedding, and average the loss's noise
TOLERANCE = 1e-3  # of the solver


class Velocity(nn.Module):
    def __init__(self, dim: int, scaled: DataInput, width: int) -> None:
        super().__init__()
        self.summary = summary_network(scaled.data, width, width)
        self.embedding = nn.Linear(dim + 2, width)
        self.body = nn.Sequential(
            residual_network(width, width, 3), nn.SiLU(), zeroed(nn.Linear(width, dim))
        )

    def forward(self, context: Tensor, t: Tensor, r: Tensor) -> Tensor:
        """(..., width), (..., 1) or a scalar, and (..., dim) → (..., dim)."""
        t = t.expand(*r.shape[:-1], 1)
        # A sharp posterior takes shape just before t = 1, which the logarithm stretches out.
        hidden = self.embedding(torch.cat([r, 2 * t - 1, (1.01 - t).log() + 1], -1))
        return r * (2 * t - 1) / (t**2 + (1 - t) ** 2) + self.body(hidden + context)


@method(amortized=True, any_set_size=True, saves=True)
def fit(problem: Problem, *, alpha: float = 1.0, width: int = 64, effort: float = 1.0) -> Infer:
    prior = problem.prior
    theta, x = drop_failed(*problem.simulate_from_prior(problem.budget))
    scaled = DataInput(problem, theta, x)
    z, y = prior.transform.forward(theta), scaled(x)
    slope, intercept, whitening = linear_gaussian(z, y * (problem.data.structure != "set"))
    velocity = Velocity(prior.dim, scaled, width)

    def loss(end: Tensor, y: Tensor) -> Tensor:
        start = torch.randn(PATHS_PER_PAIR, *end.shape, device=end.device)
        t = torch.rand_like(start[..., :1]) ** (1 / (1 + alpha))
        error = velocity(velocity.summary(y), t, start.lerp(end, t)) - (end - start)
        return error.square().sum(-1).mean(0)

    residuals = (z - y @ slope - intercept) @ whitening.T
    train(problem, velocity, loss, (as_tensor(residuals), as_tensor(y)), effort)
    velocity.requires_grad_(False)

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        y_o = scaled(x_o[None])
        field = partial(velocity, velocity.summary(as_tensor(y_o)))
        mean = y_o @ slope[: y_o.shape[1]] + intercept  # a set may be shorter, and has no slope
        flow = FreeFormJacobianTransform(field, atol=TOLERANCE, rtol=TOLERANCE)

        def log_density(z: Array) -> Array:
            with torch.no_grad():
                start, log_det = flow.inv.call_and_ladj(as_tensor((z - mean) @ whitening.T))
            log_start = log_normal(start.double().numpy(), 0.0, 1.0).sum(1)
            return log_start + log_det.numpy() + np.log(whitening.diagonal()).sum()

        end = flow(as_tensor(rng.standard_normal((num_draws, prior.dim)))).double().numpy()
        return Posterior(
            prior.transform.inverse(mean + end @ np.linalg.inv(whitening).T),
            log_prob=partial(prior.in_task_units, prior.transform, log_density),
        )

    return keep_to_prior(prior, infer)
