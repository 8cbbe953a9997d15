"""A trained method under the benchmark's rules: its answers are checked, and its costs counted."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sbibench.arrays import Array, Rng, array_digest, stream
from sbibench.devices import seeded_globals
from sbibench.errors import InferenceError, InputError, NotApplicable
from sbibench.harness.answers import Densities, DensityError, guarded_joint
from sbibench.harness.evidence import NO_DENSITY, evidence_of
from sbibench.harness.inputs import Inputs
from sbibench.method import (
    NOT_JOINT,
    Infer,
    JointModel,
    LogDensity,
    Posterior,
    Problem,
)
from sbibench.priors import Prior
from sbibench.progress import Clock
from sbibench.samples import MAX_PARAMETERS, check_normalised, checked_draws, equally_weighted
from sbibench.sampling.normalisation import (
    Comparison,
    Examination,
    Probe,
    density_fault,
    draws_for_closer_look,
)
from sbibench.task import Task

if TYPE_CHECKING:
    from sbibench.harness import Recipe


@dataclass
class Fitted:
    """A trained method, with what it has spent so far."""

    task: Task
    problem: Problem
    infer: Infer
    training: Clock = field(default_factory=Clock)
    recipe: "Recipe | None" = None  # what a saved fit needs to repeat it
    is_retrained: bool = False  # on loading, since its file had no state that still holds
    sampling: Clock = field(default_factory=Clock)
    _latest: weakref.ref[Densities] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self.unguarded = self.infer
        if isinstance(self.infer, JointModel):
            self.infer = guarded_joint(self.infer, self.task.data.dim)

    @property
    def costs(self) -> dict[str, float]:
        problem = self.problem
        costs: dict[str, float] = {
            "simulations": problem.num_simulations,
            "likelihood_evaluations": problem.num_likelihood_evaluations,
        }
        clocks = {
            "simulate": problem.simulation_clock,
            "train": self.training,
            "sample": self.sampling,
        }
        for step, clock in clocks.items():
            costs |= {f"{step}_seconds": clock.seconds, f"{step}_cpu_seconds": clock.cpu_seconds}
        return costs

    def posterior(self, x_o: Array, num_draws: int, rng: Rng, verify: bool = True) -> Posterior:
        """Checked draws of equal weight. With `verify`, a density is tested at its first use."""
        posterior, examine = self._answer(x_o, num_draws, rng)
        if (log_prob := posterior.log_prob) is None or not verify:
            return posterior
        fault = cache(lambda: density_fault([examine()]))

        def verified(theta: Array) -> Array:
            if fault():
                raise DensityError(fault())
            return log_prob(theta)

        return replace(posterior, log_prob=verified)

    def _answer(
        self, x_o: Array, num_draws: int, rng: Rng
    ) -> tuple[Posterior, Callable[[], Examination]]:
        if not self.problem.serves(x_o):
            raise InputError(
                "This method was fitted to another observation, and holds only for that."
            )
        self.problem.check_size(x_o)
        x_o = x_o.copy()
        question = x_o, num_draws, deepcopy(rng)
        posterior = self._ask(x_o, num_draws, rng)
        prior = self.task.prior
        given = checked_draws(posterior.draws, "method's draws", max(prior.dim, MAX_PARAMETERS))
        given, weights = deepcopy((given, posterior.weights))
        draws = equally_weighted(given, weights, num_draws, rng)
        if draws.shape != (num_draws, prior.dim):
            raise InferenceError(
                f"The draws have the shape {draws.shape}, not {(num_draws, prior.dim)}."
            )
        _check_support(draws, prior)
        densities = Densities(posterior, draws, lambda: self._ask(*deepcopy(question)))
        self._latest = weakref.ref(densities)  # those that nobody keeps need no care

        def examine() -> Examination:
            look_closer = partial(self._look_closer, x_o, num_draws)
            if (probe := Probe.of(given, weights, prior)) is None:
                return Examination(None, look_closer)
            try:
                with self._free_of_charge():
                    comparison = probe.compare(partial(densities.evaluate, "log_prob"))
            except DensityError as error:
                return Examination(None, look_closer, str(error))
            return Examination(comparison, look_closer)

        checked = replace(
            posterior,
            draws=draws.copy(order="K"),
            weights=None,
            parameter_names=tuple(self.task.parameter_names),
            log_prob=densities.guarded("log_prob"),
            log_likelihood=densities.guarded("log_likelihood"),
            log_evidence=_one_number(posterior.log_evidence),
            uses_true_likelihood=self.problem.uses_likelihood and not posterior.log_likelihood,
        )
        return checked, examine

    def _look_closer(self, x_o: Array, num_known: int) -> Comparison | None:
        """At the density, with more draws than the metrics need, from a stream of their own."""
        if num_known < (num_draws := draws_for_closer_look(self.task.prior.dim)):
            # A method is not to fail on a question that the grid has not asked.
            with self._free_of_charge(), suppress(InferenceError, InputError):
                posterior, examine = self._answer(
                    x_o, num_draws, stream("closer look", array_digest(x_o))
                )
                return examine().comparison if posterior.log_prob else None
        return None

    @contextmanager
    def _free_of_charge(self) -> Iterator[None]:
        sampling, spent = replace(self.sampling), dict(vars(self.problem))
        try:
            yield
        finally:
            self.sampling = sampling
            vars(self.problem).update(spent)

    def _ask(self, x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        if self._latest and (latest := self._latest()):
            latest.retire()
        self._latest = None
        with self.sampling, seeded_globals(rng, self.problem.device):
            posterior = self.infer(x_o.copy(), num_draws, rng)
        self.problem.check_budget()
        if not isinstance(posterior, Posterior):
            raise InferenceError(
                f"`infer` must return a `Posterior`, not {type(posterior).__name__}."
            )
        return posterior

    @property
    def joint(self) -> JointModel:
        if not isinstance(self.infer, JointModel):
            raise NotApplicable(NOT_JOINT)
        return self.infer

    def for_observation(
        self,
        x_o: Array,
        reference: Array,
        num_draws: int,
        rng: Rng,
        reference_log_posterior: Array | None = None,
    ) -> Inputs:
        """The density is evaluated at `reference`, which may be empty, after the draws are made."""
        inputs, log_prob = self._inputs(x_o, num_draws, rng)
        if log_prob is None:
            inputs.lack(NO_DENSITY, "reference_log_prob")
            return inputs
        examinations = [inputs.examination] if inputs.examination else []
        try:
            if len(reference):
                inputs.from_density.add("reference_log_prob")
                inputs.values["reference_log_prob"] = values = log_prob(reference)
                if reference_log_posterior is not None:  # it sees mass where there are no draws
                    check_normalised(values, reference_log_posterior)
            fault = density_fault(examinations)
        except (DensityError, InputError) as error:
            fault = str(error)
        if fault:
            inputs.fail_density(fault)
        return inputs

    def for_test_pair(self, x: Array, theta: Array, num_draws: int, rng: Rng) -> Inputs:
        """One pair has too few draws to judge its density by, so `stacked` judges them all."""
        inputs, log_prob = self._inputs(x, num_draws, rng)
        names = "theta_log_prob", "draws_log_prob"
        if log_prob is None:
            inputs.lack(NO_DENSITY, *names)
            return inputs.prefixed("test_")
        inputs.from_density.update(names)
        try:
            values = log_prob(np.vstack([theta, inputs.values["draws"]]))
            inputs.values.update(theta_log_prob=values[0], draws_log_prob=values[1:])
        except DensityError as error:
            inputs.fail_density(str(error))
        return inputs.prefixed("test_")

    def _inputs(self, x_o: Array, num_draws: int, rng: Rng) -> tuple[Inputs, LogDensity | None]:
        """The draws and the evidence, and the method's density."""
        posterior, examine = self._answer(x_o, num_draws, rng)
        try:
            inputs = evidence_of(self.task, x_o, posterior)
        except DensityError as error:
            inputs = Inputs()
            inputs.fail(str(error), "log_evidence", "evidence_terms")
        inputs.values["draws"] = posterior.draws
        if posterior.log_prob is not None:
            inputs.examination = examine()
        return inputs, posterior.log_prob


def _check_support(draws: Array, prior: Prior) -> None:
    if len(outside := draws[~prior.contains(draws)]):
        in_bounds = ((outside >= prior.low) & (outside <= prior.high)).all()
        cause = "they break its restriction" if in_bounds else "they cross its bounds"
        raise InferenceError(
            f"{len(outside)} of {len(draws)} draws lie outside the prior: {cause}."
        )


def _one_number(log_evidence: Any) -> float | None:
    if log_evidence is None:
        return None
    if (values := np.asarray(log_evidence, dtype=float)).size != 1:
        raise InferenceError(f"`log_evidence` must be one number, not of the shape {values.shape}.")
    return values.item()
