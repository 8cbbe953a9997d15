"""A conditional density of images: a mixture per pixel, joined by a Gaussian copula.

An autoregression over pixels would take hundreds of passes per draw. This one is fitted in two
stages (Joe 2005): training sees only the pixels' marginals, and the copula's correlation is then
that of the residuals. So the density is joint only in `eval` mode.
"""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from sbibench.arrays import Array
from sbibench.neural.density import LOGISTIC_SLOPE
from sbibench.neural.linear import ridge_regression, shrunk_covariance
from sbibench.neural.networks import (
    as_tensor,
    linear_layer,
    random_subset,
    residual_network,
    zeroed,
)

NUM_TRAINED_PIXELS = 64  # per step
NUM_MODES = 96  # of the linear estimate, from which the network sees the whole image
NUM_DECODED, PATCH_RADIUS = 4, 2
NUM_COMPONENTS = 3
NUM_COPULA_ROWS, ROWS_PER_BLOCK = 4000, 50
NUM_BISECTIONS = 22


class ImageDensity(nn.Module):
    """Built from flat images y (n, pixels) and their contexts (n, context_dim)."""

    def __init__(self, shape: tuple[int, ...], y: Array, context: Array, width: int) -> None:
        super().__init__()
        slope = ridge_regression(y - y.mean(0), context - context.mean(0))
        intercept = y.mean(0) - context.mean(0) @ slope
        estimate = context @ slope + intercept
        self.linear = linear_layer(slope, intercept).requires_grad_(False)
        self.residual_sd = nn.Buffer(as_tensor((y - estimate).std(0).clip(1e-4)))
        variances, axes = (part[..., -NUM_MODES:] for part in np.linalg.eigh(np.cov(estimate.T)))
        modes = axes / np.sqrt(variances + 1e-3 * variances[-1] + 1e-12)
        self.modes = linear_layer(modes, -y.mean(0) @ modes).requires_grad_(False)
        self.encoder = nn.Sequential(residual_network(len(variances), 2 * width, 1), nn.SiLU())
        self.decoder = nn.Parameter(torch.zeros(y.shape[1], NUM_DECODED, 2 * width))

        index = np.pad(np.arange(y.shape[1]).reshape(shape), PATCH_RADIUS, "reflect")
        patches = np.lib.stride_tricks.sliding_window_view(index, [2 * PATCH_RADIUS + 1] * 2)
        self.patches = nn.Buffer(torch.tensor(patches.reshape(y.shape[1], -1)))
        self.head = nn.Sequential(
            nn.Linear(self.patches.shape[1] + NUM_DECODED, 32), nn.SiLU(),
            nn.Linear(32, 32), nn.SiLU(), zeroed(nn.Linear(32, 3 * NUM_COMPONENTS)),
        )  # fmt: skip
        # One component stays on the commonest value, which is sharp if images have a background.
        ordered = np.sort(y[:200], axis=None)
        densest = np.argmin(ordered[(tenth := len(ordered) // 10) :] - ordered[:-tenth])
        self.background = float(ordered[densest + tenth // 2])
        self.background_sd = max(2 * float(ordered[densest + tenth] - ordered[densest]), 1e-5)
        self.examples = as_tensor(y[:NUM_COPULA_ROWS]), as_tensor(context[:NUM_COPULA_ROWS])

    def train(self, mode: bool = True) -> Self:
        if self.training and not mode:
            with torch.no_grad():
                blocks = zip(*(part.split(ROWS_PER_BLOCK) for part in self.examples), strict=True)
                scores = torch.cat([_normal_scores(y, *self._mixture(c)) for y, c in blocks])
            covariance = shrunk_covariance((scores - scores.mean(0)).numpy())
            factor = torch.as_tensor(np.linalg.cholesky(covariance))
            self.colouring = factor / factor.norm(dim=1, keepdim=True)
            self.whitening = self.colouring.inverse()
        return super().train(mode)

    def _mixture(
        self, context: Tensor, pixels: Tensor | slice = slice(None)
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The logistic components' log weights, means and log slopes, (n, components, pixels)."""
        estimate, sd = self.linear(context), self.residual_sd[pixels]
        hidden = self.encoder(self.modes(estimate))
        decoded = torch.einsum("nh,pdh->npd", hidden, self.decoder[pixels]) / hidden.shape[1] ** 0.5
        output = self.head(torch.cat([estimate[:, self.patches[pixels]], decoded], -1))
        logit, shift, log_slope = output.mT.contiguous().chunk(3, 1)
        offsets = torch.linspace(-0.5, 0.5, NUM_COMPONENTS - 1, device=sd.device)[:, None]
        mean = estimate[:, None, pixels] + sd * (shift[:, 1:] + offsets)
        mean = torch.cat([torch.full_like(mean[:, :1], self.background), mean], 1)
        sd = torch.stack([torch.full_like(sd, self.background_sd), *[sd] * (NUM_COMPONENTS - 1)])
        return logit.log_softmax(1), mean, log_slope.clamp(-5, 5) + (LOGISTIC_SLOPE / sd).log()

    def log_prob(self, y: Tensor, context: Tensor) -> Tensor:
        """(..., n, pixels) and (n, context_dim) → (..., n)."""
        size = y.shape[-1]
        if self.training:
            pixels = random_subset(size, NUM_TRAINED_PIXELS, y.device)
            return size * _log_marginals(y[..., pixels], *self._mixture(context, pixels)).mean(-1)
        mixture = self._mixture(context)
        scores = _normal_scores(y, *mixture)
        log_copula = (scores.square() - (scores @ self.whitening.T).square()) / 2
        return (_log_marginals(y, *mixture) + log_copula + self.whitening.diagonal().log()).sum(-1)

    @torch.no_grad()
    def sample(self, context: Tensor, uniform: Tensor) -> Tensor:
        """Turns uniform doubles (2, ..., n, pixels) into draws (..., n, pixels)."""
        log_weight, mean, log_slope = self._mixture(context)
        weight, slope = log_weight.exp(), log_slope.exp()
        scores = torch.special.ndtri(uniform[1].clamp(1e-16)) @ self.colouring.T
        level = torch.special.ndtr(scores).clamp(1e-6, 1 - 1e-6).float()
        quantiles = mean + level.logit().unsqueeze(-2) / slope
        low, high = quantiles.amin(-2), quantiles.amax(-2)
        for _ in range(NUM_BISECTIONS):
            middle = (low + high) / 2
            below = (weight * (slope * (middle.unsqueeze(-2) - mean)).sigmoid()).sum(-2) < level
            low, high = middle.where(below, low), high.where(below, middle)
        return (low + high) / 2


def _log_marginals(y: Tensor, log_weight: Tensor, mean: Tensor, log_slope: Tensor) -> Tensor:
    distance = ((y.unsqueeze(-2) - mean) * log_slope.exp()).abs()
    # The clamp keeps exp off its slow path for results that underflow.
    terms = log_weight + log_slope - distance + 2 * logsigmoid(distance.clamp(max=30))
    peak = terms.amax(-2, keepdim=True).detach()
    return (terms - peak).clamp(-30).exp().sum(-2).log() + peak.squeeze(-2)


def _normal_scores(y: Tensor, log_weight: Tensor, mean: Tensor, log_slope: Tensor) -> Tensor:
    """Φ⁻¹ of each pixel's CDF, in doubles, from whichever tail keeps its precision."""
    standard = ((y.unsqueeze(-2) - mean) * log_slope.exp()).double().clamp(-300, 300)
    below, above = ((log_weight.exp() * (sign * standard).sigmoid()).sum(-2) for sign in (1, -1))
    return torch.special.ndtri(below.minimum(above)).copysign(below - above)
