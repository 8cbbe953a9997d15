"""Gaussians that are cut off at both ends, computed in whichever tail keeps its precision."""

import math

import torch
from torch import Tensor

# A component this far outside its interval counts as this heavy, which can only lower a density.
MIN_MASS = 1e-20
TAIL_END = 9.0  # beyond it the tail is lighter than MIN_MASS, and erfc is slow


def mass(low: Tensor, high: Tensor) -> Tensor:
    """Φ(high) − Φ(low)."""
    sign = torch.ones_like(low).copysign_((low + high).detach())
    return (_upper_tail(sign * low) - _upper_tail(sign * high)).abs() + MIN_MASS


def sample_mixture(
    log_weight: Tensor, at_zero: Tensor, slope: Tensor, bounds: Tensor | None, uniform: Tensor
) -> Tensor:
    """Draws y (...) within `bounds` (2,), from uniform doubles (2, ...).

    In each component (..., num_components), at_zero + slope·y is standard normal.
    """
    weight, at_zero, slope = torch.broadcast_tensors(log_weight.exp(), at_zero, slope)
    if bounds is not None:
        weight = weight * mass(at_zero + slope * bounds[0], at_zero + slope * bounds[1])
    cumulative = weight.cumsum(-1)
    passed = cumulative[..., :-1] < uniform[0, ..., None] * cumulative[..., -1:]
    chosen = passed.sum(-1, keepdim=True)
    at_zero, slope = (part.gather(-1, chosen)[..., 0].double() for part in (at_zero, slope))
    if bounds is None:
        return (torch.special.ndtri(uniform[1].clamp(1e-16)) - at_zero) / slope
    low, high = at_zero + slope * bounds[0], at_zero + slope * bounds[1]
    sign = torch.ones_like(low).copysign_(low + high)
    tail = _upper_tail(sign * low).lerp(_upper_tail(sign * high), uniform[1])
    standard = -sign * torch.special.ndtri(tail.clamp(max=1 - 1e-16))
    return ((standard - at_zero) / slope).clamp(*bounds)


def _upper_tail(standard: Tensor) -> Tensor:
    return (standard / math.sqrt(2)).clamp(-TAIL_END, TAIL_END).erfc() / 2
