"""Elementwise maps between a task's units and unbounded, well-scaled space.

`forward` and `inverse` keep the shape (..., dim); `log_det` is log |det ∂z/∂value|, shape (...).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from sbibench.arrays import Array, log_normal, spread

# Keeps points off a bound, where the maps below are infinite.
EDGE = 1e-14
# Standardised data is linear up to here and logarithmic beyond, which tames outliers.
LINEAR_RANGE = 4.0


class ParameterTransform:
    """The probit on intervals and the logarithm on half-lines, then standardisation."""

    def __init__(self, low: Array, high: Array, prior_draws: Array) -> None:
        self.low, self.high = low, high
        self.boxed = np.isfinite(low) & np.isfinite(high)
        self.half_line = np.isfinite(low) ^ np.isfinite(high)
        self.width = (high - low)[self.boxed]
        self.bound = np.where(np.isfinite(low), low, high)[self.half_line]
        self.direction = np.where(np.isfinite(low), 1.0, -1.0)[self.half_line]
        self.inner_low, self.inner_high = np.nextafter(low, high), np.nextafter(high, low)
        unbounded = self._unbounded(prior_draws)
        self.centre, self.scale = np.median(unbounded, axis=0), spread(unbounded)

    def _unbounded(self, theta: Array) -> Array:
        u = np.array(theta, dtype=float)
        share = (u[..., self.boxed] - self.low[self.boxed]) / self.width
        u[..., self.boxed] = ndtri(share.clip(EDGE, 1 - EDGE))
        distance = self.direction * (u[..., self.half_line] - self.bound)
        u[..., self.half_line] = np.log(distance.clip(np.finfo(float).tiny))
        return u

    def forward(self, theta: Array) -> Array:
        return (self._unbounded(theta) - self.centre) / self.scale

    def inverse(self, z: Array) -> Array:
        theta = z * self.scale + self.centre
        theta[..., self.boxed] = self.low[self.boxed] + self.width * ndtr(theta[..., self.boxed])
        distance = np.exp(theta[..., self.half_line].clip(max=300))
        theta[..., self.half_line] = self.bound + self.direction * distance
        return theta.clip(self.inner_low, self.inner_high)

    def log_det(self, z: Array) -> Array:
        """Takes the transformed point, which stays exact where θ rounds onto a bound."""
        u = z * self.scale + self.centre
        return -(
            log_normal(u[..., self.boxed], 0.0, 1.0).sum(-1)
            + u[..., self.half_line].sum(-1)
            + np.log(self.width).sum()
            + np.log(self.scale).sum()
        )


@dataclass(frozen=True)
class DataTransform:
    """The logarithm of positive or discrete data, robust standardisation, then squashed tails."""

    values: str
    centre: Array
    scale: Array

    @classmethod
    def fit(cls, values: str, x: Array, point_dim: int) -> "DataTransform":
        """x is (n, dim_x). The points of a set, `point_dim` values each, share one scaling."""
        points, num_points = _logged(values, x).reshape(-1, point_dim), x.shape[1] // point_dim
        centre, scale = np.median(points, axis=0), spread(points)
        if values == "binary":  # a rare value is no outlier, and a median would be 0 or 1
            centre, scale = np.full((2, point_dim), np.log(2) / 2)
        return cls(values, np.tile(centre, num_points), np.tile(scale, num_points))

    def _standardised(self, x: Array) -> Array:
        return (_logged(self.values, x) - self.centre) / self.scale

    def forward(self, x: Array) -> Array:
        u = self._standardised(x)
        linear = u.clip(-LINEAR_RANGE, LINEAR_RANGE)
        return linear + np.sign(u) * np.log1p(np.abs(u - linear))

    def log_det(self, x: Array) -> Array:
        """For continuous data. Discrete data has masses, which need `cell` instead."""
        excess = (np.abs(self._standardised(x)) - LINEAR_RANGE).clip(0)
        slope = -np.log1p(excess) - np.log(self.scale)
        return (slope - np.log(x) if self.values == "positive" else slope).sum(-1)

    def cell(self, x: Array) -> tuple[Array, Array]:
        """The interval that each discrete value owns. Together the intervals cover the line."""
        low, high = np.where(x == 0, -np.inf, self.forward(x - 0.5)), self.forward(x + 0.5)
        return low, np.where(x == 1, np.inf, high) if self.values == "binary" else high


def _logged(values: str, x: Array) -> Array:
    if values == "real":
        return x
    return np.log(x) if values == "positive" else np.log1p(x)
