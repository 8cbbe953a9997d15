"""The conditional density estimator of every posterior and likelihood network.

q(y | c) has three stages, each triangular in y, so its density is exact and takes one pass:

1. the best linear-Gaussian fit, which training starts from;
2. an affine map that depends on c, which moves and shears the bulk;
3. per coordinate, a mixture that depends on c and the earlier coordinates, as in RNADE (Uria,
   Murray and Larochelle 2013), which gives modes, skew and curvature.

`benchmarks/estimators.py` compares it with zuko's spline flow.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, silu
from zuko.nn import MaskedLinear

from sbibench.arrays import Array
from sbibench.neural import truncated
from sbibench.neural.linear import linear_gaussian
from sbibench.neural.networks import Zoom, as_tensor, linear_layer, residual_network, zeroed
from sbibench.transforms import BOX

FAR = 1e4  # stands for an open end, since gradients through ∞ are NaN
# The shear has dim²/2 outputs, and beyond this it costs more than it gains.
MAX_SHEARED_DIM = 10
MAX_LOG_SCALE = 9.0
GATE_RATE = 3.0  # lets a gate move before a short training overfits
COMPONENT_RATE = 0.3  # the mixture moves as a whole before its components move apart
LOGISTIC_SLOPE = 1.7  # makes the logistic CDF match the standard normal one


class ConditionalDensity(nn.Module):
    """y is (..., dim) and the context c is (..., context_dim); leading shapes broadcast."""

    def __init__(
        self,
        dim: int,
        context_dim: int,
        width: int,
        num_components: int,
        boxed: Array | bool = False,
    ) -> None:
        """The coordinates that are `boxed` (dim,) are cut off at ±BOX."""
        super().__init__()
        self.dim, self.has_bounds = dim, bool(np.any(boxed))
        self.bounds = nn.Buffer(as_tensor(np.outer([-1, 1], np.where(boxed, BOX, [FAR] * dim))))
        self.regression = zeroed(nn.Linear(context_dim, dim))
        self.regression_gate = nn.Parameter(torch.zeros(dim))
        self.initial_whitening = nn.Buffer(torch.eye(dim))
        self.whitening_gate = nn.Parameter(torch.zeros(dim, 1))
        self.trunk = nn.Sequential(nn.Identity(), residual_network(context_dim, width), nn.SiLU())
        self.sheared = 1 < dim <= MAX_SHEARED_DIM
        self.affine = zeroed(nn.Linear(width, 2 * dim + self.sheared * dim**2))
        self.below_diagonal = nn.Buffer(torch.ones(dim, dim).tril(-1))

        # A hidden unit of degree d sees the coordinates before d, and serves those from d on.
        coordinate, degree = torch.arange(dim), 1 + torch.arange(width) * (dim - 1) // width
        served = coordinate.repeat(3 * num_components + 2)
        self.from_context = nn.Linear(width, width)
        self.from_earlier = MaskedLinear(coordinate < degree[:, None], bias=False)
        self.hidden = nn.ModuleList(MaskedLinear(degree <= degree[:, None]) for _ in range(2))
        everything = torch.ones(len(served), width, dtype=torch.bool)
        self.mixture = zeroed(MaskedLinear(torch.hstack([degree <= served[:, None], everything])))
        # Components must differ to specialise. Together they start close to N(0, 1).
        offsets = (2 * torch.arange(num_components) + 1) / num_components - 1
        self.offsets = nn.Buffer(offsets[:, None])
        self.narrowing = -math.log(1 - offsets.square().mean()) / 2

    def start_linear(self, y: Array, context: Array) -> None:
        """Sets the first stage from training data (n, dim) and (n, context_dim)."""
        slope, intercept, whitening = linear_gaussian(y, context)
        self.regression = linear_layer(slope, intercept)
        self.initial_whitening.copy_(as_tensor(whitening))
        self.trunk[0] = Zoom(context)

    @property
    def whitening(self) -> Tensor:
        """Correlations that the nonlinear stages come to explain can be gated out of it again."""
        return self.initial_whitening * (1 + GATE_RATE * self.whitening_gate * self.below_diagonal)

    def log_prob(self, y: Tensor, context: Tensor) -> Tensor:
        """The log density, shape (...)."""
        standard, log_slope, log_weight = self._standardise(y, context)
        log_prob = (log_weight + log_slope - 0.5 * standard.square()).logsumexp(-2)
        if self.has_bounds:
            slope = log_slope.exp()
            low, high = (standard + slope * (bound - y).unsqueeze(-2) for bound in self.bounds)
            log_prob = log_prob - (log_weight.exp() * truncated.mass(low, high)).sum(-2).log()
        return log_prob.sum(-1) - self.dim / 2 * math.log(2 * math.pi)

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
    def sample(
        self, context: Tensor, uniform: Tensor, snap: Callable[[Tensor], Tensor] | None = None
    ) -> Tensor:
        """Turns uniform doubles (2, ..., dim) into draws (..., dim), a coordinate at a time.

        With `snap`, which moves y onto the value of its cell, the draws follow `log_mass`.
        """
        if snap:  # a normal quantile of this is a logistic one
            logistic = torch.special.ndtr(uniform[1].logit(1e-5) / LOGISTIC_SLOPE)
            uniform = torch.stack([uniform[0], logistic])
        features, linear, whitening = self.trunk(context), self._linear(context), self.whitening
        shift, log_scale, shear = self._affine(features)
        y, centred, u = context.new_zeros(3, *uniform.shape[1:])
        for i in range(self.dim):
            # Given the earlier coordinates, each stage is affine in y[i], which is still 0.
            own = (y - linear) @ whitening[i] - shift[..., i]
            sheared = own if shear is None else own + (shear[..., i, :] * centred).sum(-1)
            scale = log_scale[..., i].exp()
            log_weight, mean, log_precision = (part[..., i] for part in self._mixture(u, features))
            slope = (whitening[i, i] * scale)[..., None] * log_precision.exp()
            at_zero = ((sheared * scale)[..., None] - mean) * log_precision.exp()
            bounds = self.bounds[:, i] if self.has_bounds else None
            y[..., i] = truncated.sample_mixture(
                log_weight, at_zero, slope, bounds, uniform[..., i]
            )
            if snap:
                y[..., i] = snap(y)[..., i]
            centred[..., i] = own + whitening[i, i] * y[..., i]
            u[..., i] = (sheared + whitening[i, i] * y[..., i]) * scale
        return y

    def _linear(self, context: Tensor) -> Tensor:
        return self.regression(context) * (1 + GATE_RATE * self.regression_gate)

    def _affine(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        output, dim = self.affine(features), self.dim
        shift, log_scale, shear = output.split([dim, dim, output.shape[-1] - 2 * dim], -1)
        if not self.sheared:
            return shift, _bounded(log_scale), None
        return shift, _bounded(log_scale), shear.unflatten(-1, (dim, dim)) * self.below_diagonal

    def _mixture(self, u: Tensor, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Log weights, means and log inverse scales, each (..., num_components, dim)."""
        if self.dim == 1:  # nothing comes earlier, so all points of a set share one mixture
            hidden = torch.zeros_like(features)
        else:
            # asinh keeps a far outlier in one coordinate from swamping the later ones.
            hidden = self.from_earlier(u.asinh()) + self.from_context(features)
            hidden = silu(hidden + self.hidden[1](silu(self.hidden[0](silu(hidden)))))
        output = self.mixture(torch.cat([hidden, features.expand_as(hidden)], -1))
        logit, mean, log_precision, centre, sharpness = output.unflatten(-1, (-1, self.dim)).split(
            [len(self.offsets)] * 3 + [1, 1], -2
        )
        # Offsets shrink with the whole mixture, so components stay apart however sharp it gets.
        sharpness = _bounded(sharpness)
        return (
            logit - logit.logsumexp(-2, keepdim=True),
            centre.addcmul(self.offsets.add(mean, alpha=COMPONENT_RATE), (-sharpness).exp()),
            _bounded((sharpness + self.narrowing).add(log_precision, alpha=COMPONENT_RATE)),
        )

    def _standardise(self, y: Tensor, context: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Per component: y's standard score, the score's log slope in y, and the log weight."""
        features = self.trunk(context)
        shift, log_scale, shear = self._affine(features)
        centred = (y - self._linear(context)) @ self.whitening.T - shift
        if shear is not None:
            centred = centred + (shear * centred.unsqueeze(-2)).sum(-1)
        u = centred * log_scale.exp()
        log_weight, mean, log_precision = self._mixture(u, features)
        log_slope = log_scale + self.initial_whitening.diagonal().log()
        standard = (u.unsqueeze(-2) - mean) * log_precision.exp()
        return standard, log_slope.unsqueeze(-2) + log_precision, log_weight


def _bounded(log_scale: Tensor) -> Tensor:
    return log_scale.clamp(-MAX_LOG_SCALE, MAX_LOG_SCALE)
