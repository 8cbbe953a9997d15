"""A torch distribution as a prior over NumPy arrays, and shorthands for common ones."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import distributions
from torch.distributions import Distribution

from sbibench.arrays import Array, Rng, draw_seed, stream
from sbibench.devices import seeded_torch
from sbibench.errors import InputError, NotApplicable
from sbibench.transforms import ParameterTransform


class Prior:
    """Wraps a distribution over vectors, or a batch of independent scalar distributions."""

    has_density = True
    image_shape: tuple[int, int] | None = None

    def __init__(self, distribution: Distribution) -> None:
        self.distribution = distribution = _as_vector(distribution)
        self.dim = distribution.event_shape[0]
        self.low, self.high = _bounds(distribution)
        draws = self._draw(10_000, stream("prior scale"))
        self._dtype, self._typical = draws.dtype, draws[0].numpy()
        # Single precision rounds a draw near a bound onto or past it, where torch has no density.
        ends = torch.as_tensor(np.array([self.low, self.high]), dtype=draws.dtype)
        ends, precision = ends.clamp(-1e30, 1e30), torch.finfo(draws.dtype)
        slack = 4 * precision.eps * ends.abs() + precision.tiny
        self._inner = ends[0] + slack[0], ends[1] - slack[1]
        described = self.low, self.high, draws.double().numpy()
        self.transform = ParameterTransform(*described)  # onto unbounded space, for samplers
        # For networks. A simulator is smooth in a uniform parameter, not in its probit.
        self.scaling = ParameterTransform(*described, straight=_is_uniform(*described))

    @classmethod
    def of(cls, given: "Prior | Distribution | Sequence[Prior | Distribution]") -> "Prior":
        """A list stands for independent groups of parameters, as in sbi."""
        if not isinstance(given, Sequence):
            return given if isinstance(given, Prior) else cls(given)
        parts = [part.distribution if isinstance(part, Prior) else part for part in given]
        if len(parts) == 1:
            return cls(parts[0])
        from sbi.utils import MultipleIndependent  # here, since sbi loads slowly

        return cls(MultipleIndependent([_as_vector(part) for part in parts]))

    def description(self) -> dict[str, Any]:
        """For JSON: the family with torch's names for its parameters, and the bounds or null."""
        low, high = (
            [None if np.isinf(v) else v for v in end.tolist()] for end in (self.low, self.high)
        )
        return _described(self.distribution) | {"low": low, "high": high}

    def _draw(self, num_draws: int, rng: Rng) -> torch.Tensor:
        with seeded_torch(draw_seed(rng)):
            return self.distribution.sample((num_draws,))

    def sample(self, num_draws: int, rng: Rng) -> Array:
        """Shape (num_draws, dim)."""
        return self._draw(num_draws, rng).double().numpy().clip(self.low, self.high)

    def require_density(self) -> None:
        """For a method that cannot do without, so that it says so before it trains."""
        if not self.has_density:
            raise NotApplicable("the prior has no density")

    def checked(self, theta: ArrayLike) -> Array:
        """A user's one or several parameter vectors, as (n, dim)."""
        points = np.atleast_2d(np.asarray(theta, dtype=float))
        if points.ndim != 2 or points.shape[1] != self.dim or not np.isfinite(points).all():
            raise InputError(
                f"Parameters must be finite, in rows of {self.dim}; these have the shape "
                f"{points.shape}."
            )
        return points

    def contains(self, theta: Array) -> Array:
        return np.asarray((np.isfinite(theta) & (theta >= self.low) & (theta <= self.high)).all(-1))

    def log_prob(self, theta: Array) -> Array:
        """(..., dim) → (...), and −∞ outside the support, where torch raises or gives NaN."""
        self.require_density()
        inside = self.contains(theta)
        safe = torch.as_tensor(np.where(inside[..., None], theta, self._typical), dtype=self._dtype)
        safe = safe if self._dtype == torch.float64 else safe.clamp(*self._inner)
        return np.where(inside, self.distribution.log_prob(safe).double().numpy(), -np.inf)

    def log_prob_unbounded(self, z: Array) -> Array:
        """The prior's density in the space of `transform`."""
        return self.log_prob(self.transform.inverse(z)) - self.transform.log_det(z)

    def in_task_units(
        self, transform: ParameterTransform, log_density: Callable[[Array], Array], theta: Array
    ) -> Array:
        """A log density over the space of `transform`, as one over θ (n, dim)."""
        z = transform.forward(theta)
        return np.where(self.contains(theta), log_density(z) + transform.log_det(z), -np.inf)


def _bounds(distribution: Distribution) -> tuple[Array, Array]:
    """The lower and the upper end of each parameter's interval."""
    if isinstance(distribution, distributions.Independent):
        return _bounds(distribution.base_dist)
    if parts := getattr(distribution, "dists", None):  # sbi's MultipleIndependent
        low, high = np.hstack([_bounds(part) for part in parts])
        return low, high
    if type(distribution) is distributions.TransformedDistribution and all(
        step.bijective and step.domain.event_dim == 0 for step in distribution.transforms
    ):
        # torch says that the exponential of a uniform variable can be any positive number.
        ends = torch.as_tensor(np.array(_bounds(distribution.base_dist)))
        ends = distributions.ComposeTransform(distribution.transforms)(ends).numpy()
        return ends.min(0), ends.max(0)
    support: Any = distribution.support
    while hasattr(support, "base_constraint"):
        support = support.base_constraint
    bounded = hasattr(support, "lower_bound") or hasattr(support, "upper_bound")
    if getattr(support, "is_discrete", True) or not (
        bounded or support is distributions.constraints.real
    ):
        raise InputError(f"A prior's support must be a product of real intervals, not {support}.")
    low, high = getattr(support, "lower_bound", -np.inf), getattr(support, "upper_bound", np.inf)
    dim = (distribution.batch_shape + distribution.event_shape).numel()
    return np.full(dim, _double(low).numpy()), np.full(dim, _double(high).numpy())


def _as_vector(distribution: Distribution) -> Distribution:
    if not isinstance(distribution, Distribution):
        raise InputError(
            f"A prior must be a torch distribution, not {type(distribution).__name__}."
        )
    if not distribution.batch_shape + distribution.event_shape:
        distribution = distribution.expand((1,))
    if len(distribution.batch_shape + distribution.event_shape) != 1:
        raise InputError("A prior must draw one vector of parameters.")
    return distributions.Independent(distribution, 1) if distribution.batch_shape else distribution


def _described(distribution: Distribution) -> dict[str, Any]:
    if isinstance(distribution, distributions.Independent):
        return _described(distribution.base_dist)
    described: dict[str, Any] = {"family": type(distribution).__name__}
    if parts := getattr(distribution, "dists", None):
        return described | {"parts": [_described(part) for part in parts]}
    with suppress(NotImplementedError):
        described |= {
            name: getattr(distribution, name).tolist() for name in distribution.arg_constraints
        }
    return described


def _is_uniform(low: Array, high: Array, draws: Array) -> Array:
    bounded, levels = np.isfinite(low) & np.isfinite(high), np.linspace(0.05, 0.95, 19)
    shares = (np.quantile(draws, levels, axis=0) - low)[:, bounded] / (high - low)[bounded]
    bounded[bounded] = np.abs(shares - levels[:, None]).max(0) < 0.03
    return bounded


def _double(values: ArrayLike) -> torch.Tensor:
    return torch.as_tensor(values, dtype=torch.float64)


def uniform(low: ArrayLike, high: ArrayLike) -> Prior:
    return Prior(distributions.Uniform(_double(low), _double(high)))


def normal(mean: ArrayLike, covariance: ArrayLike) -> Prior:
    return Prior(distributions.MultivariateNormal(_double(mean), _double(covariance)))


def log_normal(log_mean: ArrayLike, log_sd: ArrayLike) -> Prior:
    return Prior(distributions.LogNormal(_double(log_mean), _double(log_sd)))


def gamma(shape: ArrayLike, rate: ArrayLike) -> Prior:
    return Prior(distributions.Gamma(_double(shape), _double(rate)))
