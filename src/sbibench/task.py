"""The interface of a task: a prior, a simulator and, where known, a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial, wraps
from inspect import getattr_static
from types import MethodType
from typing import Any, Self

import numpy as np

from sbibench.arrays import Array, Rng, stream, succeeded
from sbibench.boundary import call_isolated, one_per_row
from sbibench.data import Data
from sbibench.errors import InputError, NotApplicable
from sbibench.priors import Prior

__all__ = ["Data", "Solution", "Task"]

_ISOLATED = (
    "check_observation", "closed_form", "log_likelihood", "parse_observation",
    "pointwise_log_likelihood", "simulate", "simulate_from_prior", "simulate_misspecified",
    "successful_pairs",
)  # fmt: skip


@dataclass(frozen=True)
class Solution:
    """Posterior draws (n, dim_theta) for one observation, with its log evidence."""

    draws: Array
    log_evidence: float
    log_evidence_se: float = 0.0


class Task(ABC):
    """Subclass this once in `tasks/NAME.py`. The constructor's arguments are its settings.

    A subclass's methods get copies of their arrays, and their results are copied in turn.
    """

    prior: Any  # a `Prior`, into which a torch distribution or a list of them is turned
    parameter_names: tuple[str, ...] = ()
    # Set to the reason if the likelihood is known only up to a factor that depends on x.
    no_evidence: str = ""
    # Set to the reason if a learned density of x is in another measure than the likelihood.
    no_learned_evidence: str = ""

    def __init_subclass__(cls) -> None:
        if hasattr(given := getattr_static(cls, "prior", None), "__get__"):  # a property
            cls.prior = cached_property(lambda task: Prior.of(given.__get__(task)))
            cls.prior.__set_name__(cls, "prior")
        elif given is not None:
            cls.prior = Prior.of(given)
        for name in _ISOLATED:
            # It may come from a mixin, and be static or no function at all.
            owner = next(base for base in cls.__mro__ if name in vars(base))
            is_new = owner is cls or not issubclass(owner, Task)
            if is_new and vars(owner)[name] is not vars(Task)[name]:
                setattr(cls, name, _isolated(name, vars(owner)[name]))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _ISOLATED:
            value = MethodType(_isolated(name, staticmethod(value)), self)
        super().__setattr__(name, Prior.of(value) if name == "prior" else value)

    def __copy__(self) -> Self:
        """With a prior of its own, for a plug-in that is handed the task."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), prior=deepcopy(self.prior))
        return other

    @cached_property
    def data(self) -> Data:
        """Declare it where you can: the more that networks know of the data, the better they do."""
        rng = stream("data")
        return Data.inferred(np.asarray(self.simulate(self.prior.sample(16, rng), rng), float))

    @abstractmethod
    def simulate(self, theta: Array, rng: Rng) -> Array:
        """(n, dim_theta) → (n, dim_x), with independent rows. A failed simulation is NaN."""

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        """(n, dim_theta) and (n or 1, dim_x) → (n,); −∞ where x is impossible."""
        raise NotApplicable("the task has no likelihood")

    def closed_form(self, x_o: Array, num_draws: int, rng: Rng) -> Solution | None:
        """Exact, independent posterior draws for x_o (dim_x,), or None to use the sampler."""
        return None

    def simulate_misspecified(self, theta: Array, severity: float, rng: Rng) -> Array:
        """Data that the model explains ever worse as `severity` goes from 0, no fault, to 1."""
        raise NotApplicable("the task offers no misspecified data")

    def parse_observation(self, text: str) -> Array | None:
        """x_o from a file in the task's own layout, or None if it is a plain table of numbers."""
        return None

    def check_observation(self, x_o: Array) -> None:
        """Raises `InputError` for data that the simulator cannot produce."""
        self.data.check(x_o)

    @property
    def has_likelihood(self) -> bool:
        return type(self).log_likelihood is not Task.log_likelihood

    def simulate_from_prior(self, num_simulations: int, rng: Rng) -> tuple[Array, Array]:
        theta = call_isolated(self.prior.sample, num_simulations, rng)
        return theta, self.checked_simulate(theta, rng)

    def successful_pairs(self, size: int, rng: Rng) -> tuple[Array, Array]:
        """Pairs from the prior whose simulation did not fail, as test data must be."""
        for factor in (2, 20, 1000):
            theta, x = self.simulate_from_prior(factor * size, rng)
            if len(rows := np.flatnonzero(succeeded(x))[:size]) == size:
                return theta[rows], x[rows]
        raise InputError(f"Only {len(rows)} of {len(x):,} simulations from the prior succeeded.")

    def checked_simulate(self, theta: Array, rng: Rng) -> Array:
        x = self._as_rows(self.simulate(np.ascontiguousarray(theta), rng), len(theta))
        self.data.check_simulations(x)
        return x

    def checked_misspecified(self, theta: Array, severity: float, rng: Rng) -> Array:
        return self._as_rows(self.simulate_misspecified(theta, severity, rng), len(theta))

    def _as_rows(self, simulated: Any, num_rows: int) -> Array:
        x = np.asarray(simulated, dtype=float)
        if x.shape == (num_rows, *self.data.shape) or (x.ndim, self.data.dim) == (1, 1):
            x = x.reshape(len(x), self.data.dim)
        if x.shape != (num_rows, self.data.dim):
            raise InputError(
                f"The simulator returned the shape {x.shape}, not {(num_rows, self.data.dim)}."
            )
        return x

    def likelihood_of(self, x_o: Array) -> Callable[[Array], Array]:
        """θ ↦ log p(x_o | θ)."""
        return lambda theta: self.log_likelihood(theta, x_o[None])

    def pointwise_log_likelihood(self, theta: Array, x: Array) -> Array:
        """(n, dim_theta) and (dim_x,) → (n, points). Only a set of varying size has several."""
        points = x.reshape(-1, self.data.point_dim if self.data.min_points else len(x))
        return np.column_stack([self.log_likelihood(theta, point[None]) for point in points])

    def log_joint(self, theta: Array, x_o: Array) -> Array:
        """log p(θ) + log p(x_o | θ), shape (n,). θ may lie outside the prior."""
        log_joint = self.prior.log_prob(theta)
        if (inside := np.isfinite(log_joint)).any():
            log_joint[inside] += self.log_likelihood(theta[inside], x_o[None])
        return log_joint


def _isolated(name: str, attribute: Any) -> Callable[..., Any]:
    """A subclass's attribute as a method that shares no array, and returns the right shape."""

    @wraps(attribute)
    def method(task: Task, /, *args: Any, **kwargs: Any) -> Any:
        binds = hasattr(attribute, "__get__") and not isinstance(attribute, partial)
        function = attribute.__get__(task, type(task)) if binds else attribute
        result = call_isolated(function, *args, **kwargs)
        if name == "log_likelihood":
            theta, x = map(np.atleast_2d, [*args, *kwargs.values()][:2])
            num_rows = len(x) if len(theta) == 1 else len(theta)
            return one_per_row(result, num_rows, "The task's `log_likelihood`", InputError)
        if name == "closed_form" and result is not None:
            return _checked_solution(result, task.prior.dim)
        return result

    return method


def _checked_solution(solution: Solution, dim: int) -> Solution:
    draws, log_evidence = np.asarray(solution.draws, dtype=float), solution.log_evidence
    if draws.shape[1:] != (dim,) or np.size(log_evidence) != 1:
        raise InputError(
            f"The task's `closed_form` must give draws of the shape (n, {dim}) and one log "
            f"evidence, not the shapes {draws.shape} and {np.shape(log_evidence)}."
        )
    return replace(solution, draws=draws, log_evidence=np.asarray(log_evidence, float).item())
