"""The conditional density estimator of every posterior and likelihood network.

q(y | c) has three stages, each triangular in y, so its density is exact and takes one pass:

1. the best linear-Gaussian fit, which training starts from;
2. an affine map that depends on c, which moves and shears the bulk;
3. per coordinate, a mixture that depends on c and the earlier coordinates, as in RNADE (Uria,
   Murray and Larochelle 2013), which gives modes, skew and curvature.

`benchmarks/estimators.py` compares it with zuko's spline flow.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, silu
from zuko.nn import MaskedLinear

from sbibench.arrays import Array
from sbibench.neural.linear import ridge_regression, shrunk_covariance
from sbibench.neural.networks import as_tensor, residual_network, zeroed

# The shear has dim²/2 outputs, and beyond this it costs more than it gains.
MAX_SHEARED_DIM = 10
MAX_LOG_SCALE = 9.0
GATE_RATE = 3.0  # lets a gate close before a short training overfits
LOGISTIC_SLOPE = 1.7  # makes the logistic CDF match the standard normal one


class ConditionalDensity(nn.Module):
    """y is (..., dim) and the context c is (..., context_dim); leading shapes broadcast."""

    def __init__(self, dim: int, context_dim: int, width: int, num_components: int) -> None:
        super().__init__()
        self.dim, self.num_components = dim, num_components
        self.regression = zeroed(nn.Linear(context_dim, dim))
        self.initial_whitening = torch.eye(dim)
        self.whitening_gate = nn.Parameter(torch.zeros(dim, 1))
        self.trunk = nn.Sequential(residual_network(context_dim, width), nn.SiLU())
        self.sheared = 1 < dim <= MAX_SHEARED_DIM
        self.affine = zeroed(nn.Linear(width, 2 * dim + self.sheared * dim**2))
        self.below_diagonal = torch.ones(dim, dim).tril(-1)

        # A hidden unit of degree d sees the coordinates before d, and serves those from d on.
        coordinate, degree = torch.arange(dim), 1 + torch.arange(width) * (dim - 1) // width
        served = coordinate.repeat(3 * num_components)
        self.from_context = nn.Linear(width, width)
        self.from_earlier = MaskedLinear(coordinate < degree[:, None], bias=False)
        self.hidden = nn.ModuleList(MaskedLinear(degree <= degree[:, None]) for _ in range(2))
        everything = torch.ones(len(served), width, dtype=torch.bool)
        self.mixture = zeroed(MaskedLinear(torch.hstack([degree <= served[:, None], everything])))
        # Components must differ to specialise. Together they start close to N(0, 1).
        means = (torch.arange(num_components) + 0.5) / num_components - 0.5
        self.mixture.bias.data.view(3, num_components, dim)[1] = means[:, None]

    def start_linear(self, y: Array, context: Array) -> None:
        """Sets the first stage from training data (n, dim) and (n, context_dim)."""
        slope = ridge_regression(y - y.mean(0), context - context.mean(0))
        intercept = y.mean(0) - context.mean(0) @ slope
        self.regression.load_state_dict(
            {"weight": as_tensor(slope.T), "bias": as_tensor(intercept)}
        )
        cholesky = np.linalg.cholesky(shrunk_covariance(y - context @ slope - intercept))
        self.initial_whitening = as_tensor(np.linalg.inv(cholesky)).tril()

    @property
    def whitening(self) -> Tensor:
        """Correlations that the nonlinear stages come to explain can be gated out of it again."""
        return self.initial_whitening * (1 + GATE_RATE * self.whitening_gate * self.below_diagonal)

    def log_prob(self, y: Tensor, context: Tensor) -> Tensor:
        """The log density, shape (...)."""
        standard, log_slope, log_weight = self._standardise(y, context)
        log_parts = log_weight + log_slope - 0.5 * standard.square()
        return log_parts.logsumexp(-2).sum(-1) - self.dim / 2 * math.log(2 * math.pi)

    def log_mass(self, y: Tensor, below: Tensor, above: Tensor, context: Tensor) -> Tensor:
        """For discrete y: the log probability of [y − below, y + above], shape (...).

        The components are logistic here, since their CDF is cheap and exact in the tails.
        """
        standard, log_slope, log_weight = self._standardise(y, context)
        standard, slope = LOGISTIC_SLOPE * standard, LOGISTIC_SLOPE * log_slope.exp()
        below, above = slope * below.unsqueeze(-2), slope * above.unsqueeze(-2)
        log_parts = logsigmoid(standard + above) + logsigmoid(below - standard)
        return (log_weight + log_parts + (-torch.expm1(-below - above)).log()).logsumexp(-2).sum(-1)

    @torch.no_grad()
    def sample(self, context: Tensor, uniform: Tensor, normal: Tensor) -> Tensor:
        """Turns uniform and standard normal noise, each (..., dim), into draws (..., dim)."""
        features = self.trunk(context)
        u = torch.zeros_like(normal)
        for i in range(self.dim):
            log_weight, mean, log_precision = (part[..., i] for part in self._mixture(u, features))
            passed = log_weight.exp().cumsum(-1)[..., :-1] < uniform[..., i, None]
            candidates = mean + normal[..., i, None] * (-log_precision).exp()
            u[..., i] = candidates.gather(-1, passed.sum(-1, keepdim=True))[..., 0]
        shift, log_scale, shear = self._affine(features)
        centred = u * (-log_scale).exp()
        if shear is not None:
            for i in range(1, self.dim):
                centred[..., i] -= (shear[..., i, :] * centred).sum(-1)
        return self.regression(context) + (centred + shift) @ self.whitening.inverse().T

    def _affine(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        output, dim = self.affine(features), self.dim
        shift, log_scale, shear = output.split([dim, dim, output.shape[-1] - 2 * dim], -1)
        if not self.sheared:
            return shift, _bounded(log_scale), None
        return shift, _bounded(log_scale), shear.unflatten(-1, (dim, dim)) * self.below_diagonal

    def _mixture(self, u: Tensor, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Log weights, means and log inverse scales, each (..., num_components, dim)."""
        # asinh keeps a far outlier in one coordinate from swamping the later ones.
        hidden = self.from_earlier(u.asinh()) + self.from_context(features)
        hidden = silu(hidden + self.hidden[1](silu(self.hidden[0](silu(hidden)))))
        output = self.mixture(torch.cat([hidden, features.expand_as(hidden)], -1))
        logit, mean, log_precision = output.unflatten(-1, (3, -1, self.dim)).unbind(-3)
        return logit - logit.logsumexp(-2, keepdim=True), mean, _bounded(log_precision)

    def _standardise(self, y: Tensor, context: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Per component: y's standard score, the score's log slope in y, and the log weight."""
        features = self.trunk(context)
        shift, log_scale, shear = self._affine(features)
        centred = (y - self.regression(context)) @ self.whitening.T - shift
        if shear is not None:
            centred = centred + (shear * centred.unsqueeze(-2)).sum(-1)
        u = centred * log_scale.exp()
        log_weight, mean, log_precision = self._mixture(u, features)
        log_slope = (log_scale + self.initial_whitening.diagonal().log()).unsqueeze(
            -2
        ) + log_precision
        return (u.unsqueeze(-2) - mean) * log_precision.exp(), log_slope, log_weight


def _bounded(log_scale: Tensor) -> Tensor:
    return log_scale.clamp(-MAX_LOG_SCALE, MAX_LOG_SCALE)
