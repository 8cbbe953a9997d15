"""A task's prior as sbi needs it: in single precision, and with its true support.

sbi rejects draws and normalises densities by `support.check`, and runs its chains in the space
that `biject_to(support)` gives.
"""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution, biject_to, constraints

from sbibench.arrays import Array
from sbibench.neural.networks import as_tensor
from sbibench.priors import Prior


class SbiPrior(Distribution):
    arg_constraints = {}  # noqa: RUF012

    def __init__(self, prior: Prior, device: str) -> None:
        super().__init__(event_shape=torch.Size([prior.dim]), validate_args=False)
        self._prior, self._device = prior, device
        self._single = _single_precision(prior.distribution)
        low, high = prior.low.astype(np.float32), prior.high.astype(np.float32)
        self._low = as_tensor(np.where(low < prior.low, np.nextafter(low, high), low)).to(device)
        self._high = as_tensor(np.where(high > prior.high, np.nextafter(high, low), high)).to(
            device
        )
        self._support = _Support(prior, _box(self._low, self._high))

    def __deepcopy__(self, memo: Any) -> "SbiPrior":
        """sbi copies its posteriors, and a user's distribution may not allow that."""
        return self

    @property
    def support(self) -> constraints.Constraint:
        return self._support

    @property
    def mean(self) -> Tensor:
        return self._single.mean.to(self._low)

    @property
    def stddev(self) -> Tensor:
        return self._single.stddev.to(self._low)

    def rounded_inwards(self, theta: Array) -> Tensor:
        return as_tensor(theta).to(self._device).clamp(self._low, self._high)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        source = self._prior.distribution if self._prior.restricted else self._single
        return self.rounded_inwards(source.sample(torch.Size(sample_shape)).numpy(force=True))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._prior.restricted:  # it may hold users' code, which keeps its own precision
            return as_tensor(self._prior.log_prob(value.double().numpy(force=True))).to(value)
        log_prob = self._single.log_prob(value.cpu()).to(value)
        return log_prob.where(self._support.check(value), -np.inf)


class _Support(constraints.independent):
    def __init__(self, prior: Prior, box: constraints.Constraint) -> None:
        super().__init__(box, 1)
        self._contains = prior.contains

    def check(self, value: Tensor) -> Tensor:
        return torch.as_tensor(self._contains(value.double().numpy(force=True))).to(value.device)


biject_to.register(
    _Support, lambda support: biject_to(constraints.independent(support.base_constraint, 1))
)


def _box(low: Tensor, high: Tensor) -> Any:
    """torch maps the line onto an interval only if both of its ends are finite."""
    if low.isfinite().all() and high.isfinite().all():
        return constraints.interval(low, high)
    if low.isfinite().all() and high.isinf().all():
        return constraints.greater_than(low)
    if low.isinf().all() and high.isfinite().all():
        return constraints.less_than(high)
    if low.isinf().all() and high.isinf().all():
        return constraints.real
    return constraints.cat(list(map(_box, low[:, None], high[:, None])), dim=-1)


def _single_precision(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.float()
    if isinstance(value, list):
        return [_single_precision(part) for part in value]
    if isinstance(value, Distribution):
        value = copy.copy(value)
        vars(value).update({name: _single_precision(part) for name, part in vars(value).items()})
    return value
