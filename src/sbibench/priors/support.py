"""Where a torch distribution has its mass. Its own `support` is often wider, or missing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributions
from torch.distributions import Distribution, Transform, constraints

from sbibench.arrays import Array
from sbibench.errors import InputError
from sbibench.priors.marginals import Marginals

# The modules whose densities are known to be positive all over the box that is found here.
KNOWN_DENSITIES = ("torch.", "zuko.", "sbibench.")


@dataclass(frozen=True)
class Support:
    """A box in the shape of one draw. Unless it is `filled`, the density may be 0 in parts."""

    low: Array
    high: Array
    filled: bool = True


def support_of(distribution: Any) -> Support:
    """It may draw from torch's global generator."""
    library = type(distribution).log_prob.__module__
    if library.startswith("sbi.") and hasattr(distribution, "dists"):  # MultipleIndependent
        return _side_by_side([support_of(part) for part in distribution.dists])
    if library.startswith("sbi.") and hasattr(distribution, "prior"):  # a wrapper
        return support_of(distribution.prior)
    support = _of_zuko(distribution) if library.startswith("zuko.") else _of_torch(distribution)
    return replace(support, filled=support.filled and library.startswith(KNOWN_DENSITIES))


def _of_torch(distribution: Any) -> Support:
    shape = distribution.batch_shape + distribution.event_shape
    if isinstance(distribution, Marginals):
        return Support(distribution.low, distribution.high, distribution.fills_its_box)
    if isinstance(distribution, distributions.Independent):
        return support_of(distribution.base_dist)
    if isinstance(distribution, distributions.VonMises):
        return Support(np.full(shape, -math.pi), np.full(shape, math.pi))
    if isinstance(distribution, distributions.MixtureSameFamily):
        return _of_mixture(distribution.component_distribution)
    if getattr(type(distribution), "support", None) is (
        distributions.TransformedDistribution.support
    ):
        return _of_transformed(distribution.base_dist, distribution.transforms)
    try:
        declared = distribution.support
    except NotImplementedError:
        declared = None
    if declared is None:
        raise InputError(
            f"The prior {type(distribution).__name__} does not say where it has mass. Give it a "
            "`support`, such as `constraints.real` or `constraints.interval(low, high)`."
        )
    return _of_constraint(declared, shape)


def _of_zuko(distribution: Any) -> Support:
    from zuko import distributions as zuko  # here, since it turns off all of torch's validation

    if isinstance(distribution, zuko.Joint):
        return _side_by_side([support_of(part) for part in distribution.marginals])
    if isinstance(distribution, zuko.Mixture):
        return _of_mixture(distribution.base)
    if isinstance(distribution, zuko.NormalizingFlow):
        return _of_transformed(distribution.base, [distribution.transform.inv])
    if isinstance(distribution, zuko.Truncated):
        shares = torch.stack([distribution.uniform.low, distribution.uniform.high])
        low, high = _doubles(distribution.base.icdf(shares))
        return Support(low, high, filled=False)  # these ends are rounded
    if isinstance(distribution, zuko.Sort):
        base, zeros = support_of(distribution.base), np.zeros(distribution.event_shape)
        return Support(np.add.outer(base.low, zeros), np.add.outer(base.high, zeros), filled=False)
    return _of_torch(distribution)


def _of_constraint(constraint: Any, shape: Sequence[int]) -> Support:
    while hasattr(constraint, "base_constraint"):
        constraint = constraint.base_constraint
    if isinstance(constraint, constraints.cat | constraints.stack) and len(shape) == 1:
        lengths = getattr(constraint, "lengths", [1] * len(constraint.cseq))
        parts = zip(constraint.cseq, lengths, strict=True)
        return _side_by_side([_of_constraint(part, (length,)) for part, length in parts])
    bounded = hasattr(constraint, "lower_bound") or hasattr(constraint, "upper_bound")
    if not (bounded or isinstance(constraint, type(constraints.real))) or constraint.is_discrete:
        raise InputError(
            f"A prior's support must be a product of real intervals, not {constraint}. Integer, "
            "categorical and simplex parameters are not supported."
        )
    low = _doubles(getattr(constraint, "lower_bound", -np.inf))
    high = _doubles(getattr(constraint, "upper_bound", np.inf))
    return Support(np.full(shape, low), np.full(shape, high))


def _side_by_side(parts: Sequence[Support]) -> Support:
    low, high = np.hstack([[part.low.ravel(), part.high.ravel()] for part in parts])
    return Support(low, high, all(part.filled for part in parts))


def _of_mixture(components: Distribution) -> Support:
    each, axis = support_of(components), len(components.batch_shape) - 1
    alike = all((ends == ends.take([0], axis)).all() for ends in (each.low, each.high))
    return Support(
        np.array(each.low.min(axis)), np.array(each.high.max(axis)), each.filled and alike
    )


def _of_transformed(base: Distribution, steps: Sequence[Transform]) -> Support:
    """torch says that the exponential of a uniform variable can be any positive number."""
    support, points = support_of(base), base.sample((2, 32))
    for step in steps:
        support, points = _image(support, step, points), step(points)
    return support


def _image(support: Support, step: Any, points: Tensor) -> Support:
    if not step.bijective:
        raise InputError(f"The prior has no density, since its {step} cannot be inverted.")
    if _acts_on_each_value(step, points):
        # torch's inverse of the sigmoid stops short of infinity.
        exact = torch.logit if isinstance(step.inv, distributions.SigmoidTransform) else step
        ends = _doubles(exact(torch.as_tensor(np.array([support.low, support.high]))))
        if not np.isnan(ends).any():
            return Support(np.array(ends.min(0)), np.array(ends.max(0)), support.filled)
    return replace(_of_constraint(step.codomain, step(points).shape[2:]), filled=False)


def _acts_on_each_value(step: Any, points: Tensor) -> bool:
    """Whether mixing two points' values mixes their images alike, whatever its `event_dim`."""
    images, from_first = step(points), torch.rand(points.shape[1:]) < 0.5
    if images.shape != points.shape:
        return False
    mixed = step(points[0].where(from_first, points[1]))
    return torch.allclose(mixed, images[0].where(from_first, images[1]), atol=0)


def _doubles(values: Any) -> Array:
    return torch.as_tensor(values, dtype=torch.float64).numpy(force=True)
