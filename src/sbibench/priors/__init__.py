"""A torch distribution as a prior over NumPy arrays, and shorthands for common ones."""

import copy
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
from sbibench.errors import BenchmarkError, InputError, NotApplicable, describe
from sbibench.priors.check import check_density, check_draws
from sbibench.priors.marginals import Marginals
from sbibench.priors.rejection import replace_forbidden
from sbibench.priors.support import support_of
from sbibench.transforms import ParameterTransform

NUM_EXAMPLES = 10_000


class Prior:
    """Wraps a distribution over vectors, or a batch of independent scalar distributions."""

    has_density = True
    restricted = False  # whether the density may be 0 in places between `low` and `high`
    image_shape: tuple[int, int] | None = None

    def __init__(self, distribution: Any) -> None:
        """Refuses a distribution whose support, density and draws do not agree."""
        try:
            with seeded_torch(0), torch.no_grad():
                self._read(distribution)
        except BenchmarkError:
            raise
        except Exception as error:  # the distribution is the user's code
            raise InputError(
                f"The prior {type(distribution).__name__} cannot be drawn from or evaluated: "
                f"{describe(error)}"
            ) from error

    def _read(self, given: Any) -> None:
        self.distribution = distribution = _as_vector(given)
        self.dim = distribution.event_shape[0]
        draws = self._draw(NUM_EXAMPLES, stream("prior scale"))
        support = support_of(distribution)
        self.low, self.high, self.restricted = support.low, support.high, not support.filled
        check_draws(draws, NUM_EXAMPLES, self.low, self.high)
        self._dtype, self._typical = draws.dtype, draws[0].numpy().copy()
        # Single precision rounds a draw near a bound onto or past it, where torch has no density.
        ends = torch.as_tensor(np.array([self.low, self.high]), dtype=draws.dtype)
        ends, precision = ends.clamp(-1e30, 1e30), torch.finfo(draws.dtype)
        slack = 4 * precision.eps * ends.abs() + precision.tiny
        self._inner = ends[0] + slack[0], ends[1] - slack[1]
        described = self.low, self.high, draws.double().numpy()
        self.transform = ParameterTransform(*described)  # onto unbounded space, for samplers
        # For networks. A simulator is smooth in a uniform parameter, not in its probit.
        self.scaling = ParameterTransform(*described, straight=_is_uniform(*described))
        check_density(self.log_prob, self.transform, draws.double().numpy())

    @classmethod
    def of(cls, given: Any) -> "Prior":
        return given if isinstance(given, Prior) else cls(given)

    def description(self) -> dict[str, Any]:
        """For JSON: the family with torch's names for its parameters, and the bounds or null."""
        low, high = (
            [None if np.isinf(v) else v for v in end.tolist()] for end in (self.low, self.high)
        )
        support = {"low": low, "high": high, "restricted": self.restricted}
        return _described(self.distribution) | support

    def _draw(self, num_draws: int, rng: Rng) -> torch.Tensor:
        with seeded_torch(draw_seed(rng)):
            return self.distribution.sample(torch.Size([num_draws]))

    def sample(self, num_draws: int, rng: Rng) -> Array:
        """Shape (num_draws, dim)."""

        def draw(size: int, rng: Rng) -> Array:
            return self._draw(size, rng).double().numpy().clip(self.low, self.high)

        # Rounding can put a draw just inside a gap.
        return replace_forbidden(draw(num_draws, rng), draw, self.contains)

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

    def _within_bounds(self, theta: Array) -> Array:
        return np.asarray((np.isfinite(theta) & (theta >= self.low) & (theta <= self.high)).all(-1))

    def contains(self, theta: Array) -> Array:
        """(..., dim) → (...): whether θ lies within the bounds, and breaks no restriction."""
        inside = self._within_bounds(theta)
        if not self.restricted:
            return inside
        # A bound belongs to the prior, even where its density is 0.
        off_the_bounds = np.clip(theta, *(end.numpy() for end in self._inner))
        return np.asarray(inside & (self.log_prob(off_the_bounds) > -np.inf))

    def log_prob(self, theta: Array) -> Array:
        """(..., dim) → (...), and −∞ outside the support, where torch raises or gives NaN."""
        self.require_density()
        inside = self._within_bounds(theta)
        if not inside.any():
            return np.full(inside.shape, -np.inf)
        rows = np.where(inside[..., None], theta, self._typical).reshape(-1, self.dim)
        safe = torch.as_tensor(rows, dtype=self._dtype)
        safe = safe if self._dtype == torch.float64 else safe.clamp(*self._inner)
        values = torch.as_tensor(self.distribution.log_prob(safe)).double().numpy(force=True)
        if values.size != len(rows):
            raise InputError(
                f"For parameters of the shape {rows.shape}, the prior's `log_prob` has the shape "
                f"{values.shape}; it must give one value per row."
            )
        values = values.reshape(inside.shape)
        return np.where(inside & ~np.isnan(values), values, -np.inf)

    def log_prob_unbounded(self, z: Array) -> Array:
        """The prior's density in the space of `transform`."""
        return self.log_prob(self.transform.inverse(z)) - self.transform.log_det(z)

    def in_task_units(
        self, transform: ParameterTransform, log_density: Callable[[Array], Array], theta: Array
    ) -> Array:
        """A log density over the space of `transform`, as one over θ (n, dim)."""
        z = transform.forward(theta)
        return np.where(self.contains(theta), log_density(z) + transform.log_det(z), -np.inf)


def _as_vector(given: Any) -> Distribution:
    """A list stands for independent groups of parameters, as in sbi."""
    parts = [_one_vector(part) for part in _groups(given)]
    if not parts:
        raise InputError("The prior is an empty list.")
    if len(parts) == 1:
        return parts[0]
    from sbi.utils import MultipleIndependent  # here, since sbi loads slowly

    joint: Distribution = MultipleIndependent(parts)
    return joint


def _groups(given: Any) -> list[Any]:
    if isinstance(given, Prior) and given.has_density:
        return _groups(given.distribution)
    if type(given).__name__ == "MultipleIndependent":  # sbi cannot nest these
        return _groups(given.dists)
    if isinstance(given, Sequence) and not isinstance(given, str):
        return [group for part in given for group in _groups(part)]
    return [given]


def _one_vector(given: Any) -> Distribution:
    if type(given).__module__.startswith("scipy.stats") or hasattr(given, "rvs"):
        return Marginals([given])
    if not isinstance(given, Distribution):
        raise InputError(
            "A prior must be a torch distribution, one of SciPy's, or a list of those; "
            f"not {type(given).__name__}."
        )
    distribution: Distribution = _lenient(given)
    if not distribution.batch_shape + distribution.event_shape:
        with suppress(NotImplementedError):
            distribution = distribution.expand((1,))
    if len(shape := distribution.batch_shape + distribution.event_shape) != 1:
        raise InputError(
            "A prior must draw one vector of parameters, but its `batch_shape` and `event_shape` "
            f"make {tuple(shape)}."
        )
    return distributions.Independent(distribution, 1) if distribution.batch_shape else distribution


def _lenient(value: Any) -> Any:
    """A copy that takes `torch.tensor([0, 1])` for real numbers, and validates no argument.

    A mixture would else raise wherever one of its components has no mass.
    """
    if isinstance(value, list):
        return [_lenient(part) for part in value]
    if isinstance(value, torch.Tensor):
        return value.detach()
    if not isinstance(value, Distribution):
        return value
    value, is_stock = copy.copy(value), type(value).__module__.startswith("torch.")
    for name, part in vars(value).items():
        is_whole = isinstance(part, torch.Tensor) and not part.is_floating_point()
        vars(value)[name] = part.float() if is_stock and is_whole else _lenient(part)
    value._validate_args = False
    return value


def _described(distribution: Distribution) -> dict[str, Any]:
    if isinstance(distribution, distributions.Independent):
        return _described(distribution.base_dist)
    described: dict[str, Any] = {"family": type(distribution).__name__}
    if parts := getattr(distribution, "dists", None):
        return described | {"parts": [_described(part) for part in parts]}
    with suppress(NotImplementedError, AttributeError):  # a subclass may name no tensors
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
