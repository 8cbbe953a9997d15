"""Elementwise maps between a task's units and unbounded, well-scaled space.

`forward` and `inverse` keep the shape (..., dim); `log_det` is log |det ∂z/∂value|, shape (...).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from sbibench.arrays import Array, log_normal, spread
from sbibench.data import Data

# Keeps points off a bound, where the maps below are infinite.
EDGE = 1e-14
# Standardised data is linear up to here and logarithmic beyond, which tames outliers.
LINEAR_RANGE = 4.0
# A uniform variable within ±BOX has variance 1.
BOX = 3**0.5
# In nats per value. A column that gains less from asinh is left to stay linear in the others.
MIN_SQUASH_GAIN = 0.25


class Squash:
    """asinh((value − origin)/softness) on the columns that are heavy-tailed or span decades.

    Origin and softness are those that make the column most Gaussian (Johnson 1949).
    """

    def __init__(self, values: Array, eligible: Array | bool) -> None:
        values = values[:2000]
        origins = np.stack([np.median(values, axis=0), np.zeros(values.shape[1])])[:, None]
        centred = values - origins  # (2, n, dim)
        softness = np.quantile(np.abs(centred), [0.03, 0.2, 0.5], axis=1)[:, :, None]
        # Tied values would gain without end from an ever smaller softness.
        untied = (np.diff(np.sort(values, axis=0), axis=0) == 0).mean(0) < 0.02
        with np.errstate(all="ignore"):
            log_sd = np.log(np.arcsinh(centred / softness).std(2))
            gain = np.log(values.std(0)) - log_sd - np.log(np.hypot(centred, softness)).mean(2)
        gain = np.where(np.isfinite(gain), gain, 0).reshape(6, -1)
        self.columns = np.flatnonzero(eligible & untied & (gain.max(0) > MIN_SQUASH_GAIN))
        best = gain.argmax(0)[self.columns]
        self.origin = origins[best % 2, 0, self.columns]
        self.softness = softness.reshape(6, -1)[best, self.columns]

    def forward(self, values: Array) -> Array:
        u = np.array(values, dtype=float)
        u[..., self.columns] = np.arcsinh((u[..., self.columns] - self.origin) / self.softness)
        return u

    def inverse(self, u: Array) -> Array:
        values = u.copy()
        values[..., self.columns] = self.origin + self.softness * np.sinh(self._squashed(u))
        return values

    def log_det(self, u: Array) -> Array:
        """At the transformed point."""
        return -np.log(self.softness * np.cosh(self._squashed(u))).sum(-1)

    def _squashed(self, u: Array) -> Array:
        return u[..., self.columns].clip(-300, 300)


class ParameterTransform:
    """The probit on intervals, the logarithm on half-lines or `Squash`, then standardisation.

    Intervals that are `straight` (dim,) map linearly onto ±BOX, and so stay bounded.
    """

    def __init__(
        self, low: Array, high: Array, prior_draws: Array, straight: Array | None = None
    ) -> None:
        self.low, self.high = low, high
        self.straight = np.zeros(len(low), dtype=bool) if straight is None else straight
        self.boxed = np.isfinite(low) & np.isfinite(high) & ~self.straight
        self.half_line = np.isfinite(low) ^ np.isfinite(high)
        self.width = (high - low)[self.boxed]
        self.least_share = _least_share((prior_draws - low)[:, self.boxed] / self.width)
        self.bound = np.where(np.isfinite(low), low, high)[self.half_line]
        self.direction = np.where(np.isfinite(low), 1.0, -1.0)[self.half_line]
        self.inner_low, self.inner_high = np.nextafter(low, high), np.nextafter(high, low)
        self.squash = Squash(prior_draws, np.isinf(low) & np.isinf(high))
        unbounded = self._unbounded(prior_draws)
        self.centre, self.scale = np.median(unbounded, axis=0), spread(unbounded)
        half_width = (high[self.straight] - low[self.straight]) / 2
        self.centre[self.straight] = low[self.straight] + half_width
        self.scale[self.straight] = half_width / BOX

    def _unbounded(self, theta: Array) -> Array:
        u = self.squash.forward(theta)
        share = (u[..., self.boxed] - self.low[self.boxed]) / self.width
        u[..., self.boxed] = ndtri(share.clip(self.least_share, 1 - EDGE))
        distance = self.direction * (u[..., self.half_line] - self.bound)
        u[..., self.half_line] = np.log(distance.clip(np.finfo(float).tiny))
        return u

    def forward(self, theta: Array) -> Array:
        return (self._unbounded(theta) - self.centre) / self.scale

    def inverse(self, z: Array) -> Array:
        theta = self.squash.inverse(z * self.scale + self.centre)
        theta[..., self.boxed] = self.low[self.boxed] + self.width * ndtr(theta[..., self.boxed])
        distance = np.exp(theta[..., self.half_line].clip(max=300))
        theta[..., self.half_line] = self.bound + self.direction * distance
        return theta.clip(self.inner_low, self.inner_high)

    def log_det(self, z: Array) -> Array:
        """Takes the transformed point, which stays exact where θ rounds onto a bound."""
        u = z * self.scale + self.centre
        return self.squash.log_det(u) - (
            log_normal(u[..., self.boxed], 0.0, 1.0).sum(-1)
            + u[..., self.half_line].sum(-1)
            + np.log(self.width).sum()
            + np.log(self.scale).sum()
        )


def _least_share(shares: Array) -> Array:
    """Per interval, how near its low end points stay apart. A log-uniform prior crowds there."""
    nearest = np.where(shares > 0, shares, 1).min(0)
    return np.where(nearest < 100 * EDGE, (nearest / 1e4).clip(np.finfo(float).tiny), EDGE)


@dataclass(frozen=True)
class DataTransform:
    """The logarithm or `Squash`, robust standardisation, then logarithmic tails."""

    values: str
    squash: Squash
    centre: Array  # (point_dim,)
    scale: Array

    @classmethod
    def of(cls, data: Data, x: Array) -> "DataTransform":
        """An image is not squashed, since a blur or a sum of pixels would not stay linear."""
        return cls.fit(data.values, x, data.point_dim, may_squash=data.structure != "image")

    @classmethod
    def fit(cls, values: str, x: Array, point_dim: int, may_squash: bool = True) -> "DataTransform":
        """x is (n, dim_x). The points of a set, `point_dim` values each, share one scaling."""
        points = _logged(values, x).reshape(-1, point_dim)
        squash = Squash(points, may_squash and values == "real")
        points = squash.forward(points)
        centre, scale = np.median(points, axis=0), spread(points)
        if values == "binary":  # a rare value is no outlier, and a median would be 0 or 1
            centre, scale = np.full((2, point_dim), np.log(2) / 2)
        return cls(values, squash, centre, scale)

    def _squashed(self, x: Array) -> Array:
        """(..., dim_x) → (..., points, point_dim)."""
        points = _logged(self.values, x).reshape(*x.shape[:-1], -1, len(self.centre))
        return self.squash.forward(points)

    def forward(self, x: Array) -> Array:
        u = ((self._squashed(x) - self.centre) / self.scale).reshape(x.shape)
        linear = u.clip(-LINEAR_RANGE, LINEAR_RANGE)
        return linear + np.sign(u) * np.log1p(np.abs(u - linear))

    def inverse(self, y: Array) -> Array:
        """(..., point_dim). A discrete value is the one whose `cell` holds y."""
        linear = y.clip(-LINEAR_RANGE, LINEAR_RANGE)
        u = linear + np.sign(y) * np.expm1(np.abs(y - linear).clip(max=30))
        u = self.squash.inverse(u * self.scale + self.centre)
        if self.values == "real":
            return u
        if self.values == "positive":
            return np.exp(u.clip(-300, 300))
        return np.expm1(u.clip(0, 30)).round().clip(max=1 if self.values == "binary" else np.inf)

    def log_det(self, x: Array) -> Array:
        """For continuous data. Discrete data has masses, which need `cell` instead."""
        u = self._squashed(x)
        excess = (np.abs(u - self.centre) / self.scale - LINEAR_RANGE).clip(0)
        per_point = self.squash.log_det(u) - (np.log1p(excess) + np.log(self.scale)).sum(-1)
        return per_point.sum(-1) - (np.log(x).sum(-1) if self.values == "positive" else 0)

    def cell(self, x: Array) -> tuple[Array, Array]:
        """The interval that each discrete value owns. Together the intervals cover the line."""
        low, high = np.where(x == 0, -np.inf, self.forward(x - 0.5)), self.forward(x + 0.5)
        return low, np.where(x == 1, np.inf, high) if self.values == "binary" else high


def _logged(values: str, x: Array) -> Array:
    if values == "real":
        return x
    return np.log(x) if values == "positive" else np.log1p(x)
