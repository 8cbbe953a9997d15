"""The interface of a task: a prior, a simulator and, where known, a likelihood."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from sbibench.arrays import Array, Rng, stream, succeeded
from sbibench.errors import InputError, NotApplicable
from sbibench.priors import Prior

_ALLOWED: dict[str, tuple[Callable[[Array], Array], str]] = {
    "real": (np.isfinite, "a finite number"),
    "positive": (lambda x: x > 0, "a finite, positive number"),
    "counts": (lambda x: (x >= 0) & (x == x.round()), "a count (0, 1, 2, …)"),
    "binary": (lambda x: (x == 0) | (x == 1), "0 or 1"),
}


@dataclass(frozen=True)
class Data:
    """What methods may know of a simulator's output. A data set is always stored as a flat row."""

    shape: tuple[int, ...]
    values: Literal["real", "positive", "counts", "binary"] = "real"
    # A set has the shape (points, features), and its points are independent given θ.
    structure: Literal["vector", "set"] = "vector"

    @property
    def dim(self) -> int:
        return math.prod(self.shape)

    @property
    def point_dim(self) -> int:
        """The values in each independent point. A vector is one point."""
        return self.shape[-1] if self.structure == "set" else self.dim

    @property
    def discrete(self) -> bool:
        return self.values in ("counts", "binary")

    @classmethod
    def inferred(cls, x: Array) -> "Data":
        """From simulations (n, ...). Whole numbers are counts, since they have no density."""
        values = x[np.isfinite(x)]  # the last test is there since every huge double is whole
        counts = values.any() and _ALLOWED["counts"][0](values).all() and values.max() < 1e12
        return cls(x.shape[1:] or (1,), "counts" if counts else "real")

    def check_simulations(self, x: Array) -> None:
        """Refuses finite values that do not fit this description."""
        allowed, meaning = _ALLOWED[self.values]
        for value in x[np.isfinite(x) & ~allowed(x)][:1]:
            raise InputError(
                f"A simulation holds {value:g}, but by the task's `data` it must be {meaning}."
            )

    def check(self, x_o: Array) -> None:
        """Refuses a data set that does not fit this description."""
        if x_o.shape != (self.dim,):
            raise InputError(f"The observation has {x_o.size} values; the task needs {self.dim}.")
        allowed, meaning = _ALLOWED[self.values]
        for position in np.flatnonzero(~(np.isfinite(x_o) & allowed(x_o)))[:1]:
            raise InputError(
                f"Value {position + 1} of the observation is {x_o[position]:g}, "
                f"but it must be {meaning}."
            )


@dataclass(frozen=True)
class Solution:
    """Posterior draws (n, dim_theta) for one observation, with its log evidence."""

    draws: Array
    log_evidence: float
    log_evidence_se: float = 0.0


class Task(ABC):
    """Subclass this once in `tasks/NAME.py`. The constructor's arguments are its settings."""

    prior: Any  # a `Prior`, into which a torch distribution or a list of them is turned
    parameter_names: tuple[str, ...] = ()
    # Set to the reason if the likelihood is known only up to a factor that depends on x.
    no_evidence: str = ""
    # Set to the reason if a learned density of x is in another measure than the likelihood.
    no_learned_evidence: str = ""

    def __init_subclass__(cls) -> None:
        if "prior" in vars(cls) and not hasattr(vars(cls)["prior"], "__get__"):
            cls.prior = Prior.of(cls.prior)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, Prior.of(value) if name == "prior" else value)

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

    def check_observation(self, x_o: Array) -> None:
        """Raises `InputError` for data that the simulator cannot produce."""
        self.data.check(x_o)

    @property
    def has_likelihood(self) -> bool:
        return type(self).log_likelihood is not Task.log_likelihood

    def simulate_from_prior(self, num_simulations: int, rng: Rng) -> tuple[Array, Array]:
        theta = self.prior.sample(num_simulations, rng)
        return theta, self.checked_simulate(theta, rng)

    def successful_pairs(self, size: int, rng: Rng) -> tuple[Array, Array]:
        """Pairs from the prior whose simulation did not fail, as test data must be."""
        for factor in (2, 20, 1000):
            theta, x = self.simulate_from_prior(factor * size, rng)
            if len(rows := np.flatnonzero(succeeded(x))[:size]) == size:
                return theta[rows], x[rows]
        raise InputError(f"Only {len(rows)} of {len(x):,} simulations from the prior succeeded.")

    def checked_simulate(self, theta: Array, rng: Rng) -> Array:
        x = np.asarray(self.simulate(theta.copy(), rng), dtype=float)
        if x.shape == (len(theta), *self.data.shape) or (x.ndim, self.data.dim) == (1, 1):
            x = x.reshape(len(x), self.data.dim)
        if x.shape != (len(theta), self.data.dim):
            raise InputError(
                f"The simulator returned the shape {x.shape}, not {(len(theta), self.data.dim)}."
            )
        self.data.check_simulations(x)
        return x

    def likelihood_of(self, x_o: Array) -> Callable[[Array], Array]:
        """θ ↦ log p(x_o | θ)."""
        return lambda theta: self.log_likelihood(theta, x_o[None])

    def log_joint(self, theta: Array, x_o: Array) -> Array:
        """log p(θ) + log p(x_o | θ), shape (n,). θ may lie outside the prior."""
        log_joint = self.prior.log_prob(theta)
        if (inside := np.isfinite(log_joint)).any():
            log_joint[inside] += self.log_likelihood(theta[inside], x_o[None])
        return log_joint
