"""The interface of a method: it turns a budget of simulations into a posterior."""

import math
from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from sbibench.arrays import Array, Rng, stream, succeeded
from sbibench.errors import InferenceError, InputError
from sbibench.named_draws import as_arviz, as_pandas
from sbibench.progress import Clock
from sbibench.samples import equally_weighted

if TYPE_CHECKING:  # a task imports torch, which the report does without
    import pandas
    import xarray

    from sbibench.task import Task

LogDensity = Callable[[Array], Array]  # (n, dim_theta) → (n,)
# For notes.
TRUE_LIKELIHOOD = "uses the true likelihood"
LEARNED_LIKELIHOOD = "uses the learned likelihood"
NOT_JOINT = "the method does not learn a posterior and a likelihood network together"


@dataclass(frozen=True)
class Posterior:
    """A method's answer for one data set, in the task's own units.

    The fields that a method fills decide which metrics apply to it.
    """

    draws: Array  # (n, dim_theta)
    weights: Array | None = None  # (n,)
    log_prob: LogDensity | None = None  # normalised
    log_likelihood: LogDensity | None = None  # of this data set, if the method has learned one
    log_evidence: float | None = None  # left out, it is estimated from the densities above
    evidence_estimator: str = "the method's own estimate"  # how `log_evidence` was made
    no_evidence: str = ""  # the reason, if the density is not meant to estimate the evidence
    uses_true_likelihood: bool = False  # for `log_evidence`; the harness sets it from `@method`
    parameter_names: tuple[str, ...] = ()  # the harness sets the task's

    def to_pandas(self) -> "pandas.DataFrame":
        return as_pandas(self._of_equal_weight(), self.parameter_names)

    def to_arviz(self) -> "xarray.Dataset":
        return as_arviz(self._of_equal_weight(), self.parameter_names)

    def _of_equal_weight(self) -> Array:
        return equally_weighted(self.draws, self.weights, len(self.draws), stream("weights"))


Infer = Callable[[Array, int, Rng], Posterior]  # (x_o, num_draws, rng)
Fit = TypeVar("Fit", bound=Callable[..., Infer])


@dataclass(frozen=True)
class JointModel:
    """An `Infer` that comes with a likelihood network, and so enables the joint diagnostics."""

    infer: Infer
    simulate: Callable[[Array, Rng], Array]  # (n, dim_theta) → (n, dim_x), given success
    # (n, dim_theta) and (dim_x,) → (n, points), as `Task.pointwise_log_likelihood`
    pointwise_log_likelihood: Callable[[Array, Array], Array]
    summarise: Callable[[Array], Array]  # (n, dim_x) → (n, summaries), all that q sees

    def __call__(self, x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        return self.infer(x_o, num_draws, rng)


class FromState:
    """An `Infer` for a method whose objects cannot be saved, such as another library's.

    Only `rebuild` and the arrays are saved. The first draw calls `rebuild(**state)`.
    """

    def __init__(self, rebuild: Callable[..., Infer], **state: Any) -> None:
        self.rebuild, self.state = rebuild, state

    def __getstate__(self) -> dict[str, Any]:
        return {"rebuild": self.rebuild, "state": self.state}

    @cached_property
    def infer(self) -> Infer:
        from sbibench.devices import seeded_globals  # here, since it imports torch

        with seeded_globals(stream("rebuild")):  # or the first draws would differ from later ones
            return self.rebuild(**self.state)

    def __call__(self, x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        return self.infer(x_o, num_draws, rng)


def method(
    *,
    amortized: bool,
    uses_likelihood: bool = False,
    control: bool = False,
    any_set_size: bool = False,
    saves: bool = False,
) -> Callable[[Fit], Fit]:
    """Marks `fit(problem, *, settings…)` in `methods/NAME.py`.

    An amortized method is fitted once for all data sets; any other, once per `problem.x_o`.
    A control has no budget and may read `problem.task`. Only with `any_set_size` is a method
    asked about a set that has fewer points than its simulations. A method `saves` if what `fit`
    returns holds all that it has learned, so that it can be stored. The arguments must be literals:
    the workflow reads them from the source, so that planning a run imports no method.
    """
    return lambda fit: fit


@dataclass(frozen=True)
class Simulations:
    """Pairs from the prior, and the time that it took to simulate them."""

    theta: Array
    x: Array
    seconds: float = 0.0
    cpu_seconds: float = math.nan

    @classmethod
    def from_prior(cls, task: "Task", budget: int, rng: Rng) -> "Simulations":
        with Clock() as clock:
            pairs = task.simulate_from_prior(budget, rng)
        return cls(*pairs, clock.seconds, clock.cpu_seconds)


class Training(NamedTuple):
    """How a training ended, in a fit that sbibench 0.6.0 has saved."""

    weights: Array
    numpy_state: dict[str, Any]
    torch_state: Array


class OtherNetwork(Exception):
    """The trainings of a saved fit are not those of the method as it is now."""


_SPENT = [
    "budget",
    "num_simulations",
    "num_likelihood_evaluations",
    "_num_shared",
    "rng",
    "_simulator_rng",
]


class Problem:
    """All that a method may see. It counts what the method spends."""

    def __init__(
        self,
        task: "Task",
        shared: Simulations,
        rng: Rng,
        x_o: Array | None = None,
        *,
        uses_likelihood: bool = False,
        control: bool = False,
        any_set_size: bool = False,
        device: str = "cpu",
    ) -> None:
        self.any_set_size = any_set_size
        self.device = device  # as torch names it
        self.recalled: list[Training] | None = None  # these stand in for the next trainings
        self.prior, self.data = deepcopy(task.prior), deepcopy(task.data)  # the method's to edit
        self.has_measure = not task.no_learned_evidence  # in which a likelihood can be learned
        self.budget = len(shared.theta)
        self.rng, self._simulator_rng = rng.spawn(2)
        self.num_simulations = self.num_likelihood_evaluations = 0
        self.simulator_clock = Clock()  # spent in `simulate`, so during the fit
        self._task, self.shared, self._x_o, self._num_shared = task, shared, copy(x_o), 0
        self._own_task, self.is_restored = copy(task), False
        self.uses_likelihood, self._control = uses_likelihood, control
        if x_o is not None:
            self.check_size(x_o)

    def check_size(self, x_o: Array) -> None:
        if len(x_o) != self.data.dim and not self.any_set_size:
            raise InputError(f"The method takes only sets of {self.data.num_points} points.")

    @property
    def x_o(self) -> Array:
        if self._x_o is None:
            raise InferenceError("An amortized method cannot see the observation while it fits.")
        return self._x_o.copy()

    def serves(self, x_o: Array) -> bool:
        """Whether the fit is amortized or was made for this observation."""
        return self._x_o is None or np.array_equal(self._x_o, x_o)

    @property
    def task(self) -> "Task":
        if not self._control:
            raise InferenceError("Only a control may see the task.")
        return self._own_task

    @property
    def given(self) -> dict[str, Any]:
        """What a saved fit refers to, and does not hold."""
        return {"problem": self, "prior": self.prior, "task": self._own_task}

    @property
    def spent(self) -> dict[str, Any]:
        """All that a fit changes here."""
        return {name: value for name, value in vars(self).items() if name in _SPENT}

    @spent.setter
    def spent(self, values: dict[str, Any]) -> None:
        vars(self).update({name: values[name] for name in _SPENT}, is_restored=True)

    @property
    def simulation_clock(self) -> Clock:
        """With the cost of the shared simulations that the method has taken."""
        share, own = self._num_shared / max(self.budget, 1), self.simulator_clock
        shared = Clock(self.shared.seconds * share, self.shared.cpu_seconds * share)
        return own + shared if share else own

    def simulate_from_prior(self, num_simulations: int) -> tuple[Array, Array]:
        """θ (n, dim_theta) and x (n, dim_x), the same for every method. A failed x is NaN."""
        self._spend(num_simulations)
        rows = slice(self._num_shared, self._num_shared + num_simulations)
        self._num_shared = rows.stop
        return self.shared.theta[rows].copy(), self.shared.x[rows].copy()

    def simulate(self, theta: Array) -> Array:
        """(n, dim_theta) → (n, dim_x). A failed simulation is NaN, and counts.

        So is one that a restricted prior forbids, where the simulator need not be defined.
        """
        theta = np.asarray(theta, dtype=float)
        if theta.ndim != 2 or theta.shape[1] != self.prior.dim or not np.isfinite(theta).all():
            raise InferenceError(
                f"Parameters to simulate must be finite, of the shape (n, {self.prior.dim}); "
                f"these have the shape {theta.shape}."
            )
        self._spend(len(theta))
        prior = self._task.prior
        allowed = prior.contains(theta) if prior.restricted else np.ones(len(theta), dtype=bool)
        with self.simulator_clock:
            if allowed.all():
                return self._task.checked_simulate(theta, self._simulator_rng)
            x = np.full((len(theta), self._task.data.dim), np.nan)
            if allowed.any():
                x[allowed] = self._task.checked_simulate(theta[allowed], self._simulator_rng)
            return x

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        """The true likelihood: (n, dim_theta) and (n or 1, dim_x) → (n,)."""
        if not self.uses_likelihood:
            raise InferenceError("Declare `uses_likelihood=True` to use the true likelihood.")
        self.num_likelihood_evaluations += len(theta)
        return self._task.log_likelihood(theta, x)

    def round_sizes(self, num_rounds: int) -> list[int]:
        """The budget in equal parts; fewer than asked if a part would be under 50 simulations."""
        num_rounds = max(1, min(num_rounds, self.budget // 50))
        return [len(part) for part in np.array_split(np.arange(self.budget), num_rounds)]

    def _spend(self, num_simulations: int) -> None:
        if self.is_restored:  # each job that draws would have the budget anew
            raise InferenceError(
                "A method with `saves=True` must simulate in `fit`, not in `infer`."
            )
        self.num_simulations += num_simulations
        self.check_budget()

    def check_budget(self) -> None:
        if self.num_simulations > self.budget:
            raise InferenceError(
                f"The method asked for {self.num_simulations:,} simulations, "
                f"over its budget of {self.budget:,}."
            )


def drop_failed(theta: Array, x: Array) -> tuple[Array, Array]:
    """Harmless for −log q(θ | x). Any other loss needs the correction of `neural.validity`."""
    kept = succeeded(x)
    if kept.sum() < 20:
        raise InferenceError(f"Only {kept.sum()} of {len(x)} simulations gave finite data.")
    return theta[kept], x[kept]
