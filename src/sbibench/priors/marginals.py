"""SciPy's distributions of single parameters as one torch distribution, with a restriction."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution, constraints

from sbibench.arrays import Array, Rng, stream
from sbibench.errors import InputError, describe

NUM_NORMALISING_DRAWS = 100_000
MIN_MASS = 0.01
NUM_PROBES = 64  # of the restriction, beyond the number of parameters

Restriction = Callable[[Array], Any]


class Marginals(Distribution):
    """Independent continuous distributions of `scipy.stats`, restricted to where `allowed(theta)`.

    `allowed` takes either rows (n, dim) or one vector. The restriction's mass is estimated: to
    0.003 nats if it keeps half, and to 0.01 at worst.
    """

    arg_constraints = {}  # noqa: RUF012

    def __init__(self, marginals: Sequence[Any], allowed: Restriction | None = None) -> None:
        super().__init__(event_shape=torch.Size([len(marginals)]), validate_args=False)
        self.marginals, self.mass = tuple(marginals), 1.0
        self.low, self.high = np.array([_ends(part) for part in marginals], dtype=float).T
        self.fills_its_box = allowed is None and all(map(_is_named_family, marginals))
        self.allowed: Callable[[Array], Array] = lambda theta: np.ones(len(theta), dtype=bool)
        if allowed is not None:
            probes = self._unrestricted(len(marginals) + NUM_PROBES, stream("probes"))
            self.allowed = _for_rows(allowed, probes)
            self.mass = self._share_allowed()

    @property
    def support(self) -> constraints.Constraint:
        box = constraints.interval(torch.tensor(self.low), torch.tensor(self.high))
        return constraints.independent(box, 1)

    def _share_allowed(self) -> float:
        rng, shares = stream("mass"), []
        while True:
            shares.append(self.allowed(self._unrestricted(NUM_NORMALISING_DRAWS, rng)).mean())
            if (mass := float(np.mean(shares))) < MIN_MASS:
                raise InputError(f"The prior's restriction keeps only {mass:.2%} of its draws.")
            if sum(shares) >= 0.1:  # 10,000 draws are kept
                return mass

    def _unrestricted(self, size: int, rng: Rng) -> Array:
        return np.column_stack([
            part.rvs(size=size, random_state=rng)
            if hasattr(part, "rvs")
            else part.sample(size, rng=rng)  # SciPy's newer classes
            for part in self.marginals
        ])  # fmt: skip

    def sample(self, sample_shape: Any = ()) -> Tensor:
        rng, dim = np.random.default_rng(int(torch.randint(2**62, ()))), len(self.marginals)
        size, kept = torch.Size(sample_shape).numel(), np.empty((0, dim))
        while len(kept) < size:
            draws = self._unrestricted(round(size / self.mass), rng)
            kept = np.vstack([kept, draws[self.allowed(draws)]])
        return torch.as_tensor(kept[:size]).reshape(*sample_shape, dim)

    def log_prob(self, value: Tensor) -> Tensor:
        theta = value.double().numpy(force=True).reshape(-1, len(self.marginals))
        with np.errstate(all="ignore"):  # far tails overflow
            log_prob = np.zeros(len(theta)) + sum(
                part.logpdf(theta[:, k]) for k, part in enumerate(self.marginals)
            )
            log_prob = np.where(self.allowed(theta), log_prob - np.log(self.mass), -np.inf)
        return torch.as_tensor(log_prob).reshape(value.shape[:-1])


def _ends(part: Any) -> tuple[float, float]:
    name = getattr(getattr(part, "dist", part), "name", None) or type(part).__name__
    if hasattr(part, "logpmf") and not hasattr(part, "logpdf"):
        raise InputError(
            f"The prior's {name} is discrete. Integer and categorical parameters are not supported."
        )
    if not (hasattr(part, "logpdf") and callable(getattr(part, "support", None))):
        raise InputError(
            f"The prior's {name} is not one of SciPy's distributions of a single parameter. For "
            "dependent parameters, use a torch distribution or `sbibench.priors.normal`."
        )
    if name == "vonmises":  # SciPy's density repeats along the whole line, and its draws do not
        return -math.pi, math.pi
    low, high = part.support()
    if np.size(low) != 1 or not low < high:
        raise InputError(f"The prior's {name} needs valid arguments, for a single parameter.")
    return np.asarray(low).item(), np.asarray(high).item()


def _is_named_family(part: Any) -> bool:
    """A histogram or a user's own density can have gaps."""
    family = type(getattr(part, "dist", part))
    return family.__module__.startswith("scipy.") and family.__name__.endswith("_gen")


def _for_rows(allowed: Restriction, probes: Array) -> Callable[[Array], Array]:
    """Tries `allowed` on rows, where each answer must not depend on the rest, then on vectors."""

    def one_by_one(theta: Array) -> Array:
        return _answers(lambda rows: [allowed(row) for row in rows], theta)

    with suppress(Exception):  # a function of one vector can fail on rows in any way
        singly = np.concatenate([_answers(allowed, row[None]) for row in probes])
        if np.array_equal(_answers(allowed, probes), singly):
            return partial(_answers, allowed)
    try:
        one_by_one(probes)
    except Exception as error:
        raise InputError(
            "`allowed` must take one vector of parameters, or rows of them, and give True or "
            f"False for each by itself. On one vector: {describe(error)}"
        ) from error
    return one_by_one


def _answers(allowed: Restriction, theta: Array) -> Array:
    answers = np.asarray(allowed(theta.copy()))
    if answers.shape not in ((len(theta),), (len(theta), 1)):
        raise InputError(f"`allowed` gave the shape {answers.shape} for {len(theta)} vectors.")
    if not ((answers == 0) | (answers == 1)).all():
        raise InputError("`allowed` gave values other than True and False.")
    return answers.ravel().astype(bool)
