"""Fits a method under the benchmark's rules, and turns its posteriors into metrics' inputs."""

import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from sbibench.arrays import Array, Rng, array_digest, stream
from sbibench.devices import checked_device, seeded_globals
from sbibench.errors import InferenceError, InputError, NotApplicable
from sbibench.harness.answers import Densities, DensityError, guarded_joint
from sbibench.harness.inputs import Inputs, stacked
from sbibench.method import (
    LEARNED_LIKELIHOOD,
    NOT_JOINT,
    TRUE_LIKELIHOOD,
    Infer,
    JointModel,
    LogDensity,
    Posterior,
    Problem,
    Simulations,
)
from sbibench.plugins import Plugin, find
from sbibench.priors import Prior
from sbibench.samples import MAX_PARAMETERS, check_normalised, checked_draws, equally_weighted
from sbibench.sampling.normalisation import (
    Comparison,
    Examination,
    Probe,
    density_fault,
    draws_for_closer_look,
)
from sbibench.task import Task

__all__ = [
    "NO_DENSITY",
    "Fitted",
    "Inputs",
    "evidence_of",
    "fit_method",
    "pose_problem",
    "run_fit",
    "stacked",
]

NO_DENSITY = "the method has no normalised density"


@dataclass
class Fitted:
    """A trained method, with what it has spent so far."""

    task: Task
    problem: Problem
    infer: Infer
    train_seconds: float
    sample_seconds: float = 0.0
    recipe: dict[str, Any] = field(default_factory=dict)  # what `saved_fits` needs to repeat it
    _latest: weakref.ref[Densities] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.infer, JointModel):
            self.infer = guarded_joint(self.infer, self.task.data.dim)

    @property
    def costs(self) -> dict[str, float]:
        problem = self.problem
        return {
            "simulations": problem.num_simulations,
            "likelihood_evaluations": problem.num_likelihood_evaluations,
            "simulate_seconds": problem.shared_seconds + problem.simulator_seconds,
            "train_seconds": self.train_seconds,
            "sample_seconds": self.sample_seconds,
        }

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
        seconds, spent = self.sample_seconds, dict(vars(self.problem))
        try:
            yield
        finally:
            self.sample_seconds = seconds
            vars(self.problem).update(spent)

    def _ask(self, x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        if self._latest and (latest := self._latest()):
            latest.retire()
        self._latest = None
        start = time.perf_counter()
        with seeded_globals(rng, self.problem.device):
            posterior = self.infer(x_o.copy(), num_draws, rng)
        self.sample_seconds += time.perf_counter() - start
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


def fit_method(
    name: str,
    task: Task,
    simulations: Simulations | None,
    rng: Rng,
    x_o: Array | None = None,
    **settings: Any,
) -> Fitted:
    """`simulations` sets the budget; a control needs none. A sequential method needs `x_o`.

    Every method takes the setting `device`, and finds it as `problem.device`.
    """
    plugin = find("method", name)
    problem = pose_problem(plugin, task, simulations, rng, x_o, settings)
    return run_fit(task, problem, plugin.load(), rng, settings)


def pose_problem(
    plugin: Plugin,
    task: Task,
    simulations: Simulations | None,
    rng: Rng,
    x_o: Array | None,
    settings: dict[str, Any],
) -> Problem:
    """Takes `device` out of `settings`, unless the method has a setting of that name itself."""
    declared, device = plugin.declared, "cpu"
    if not declared["amortized"] and x_o is None:
        raise InputError(f"{plugin.name} is fitted to one observation, so it needs `x_o`.")
    if "device" not in plugin.settings:
        device = settings.pop("device", "cpu")
    return Problem(
        task,
        simulations or Simulations(*np.empty((2, 0, 0))),
        rng,
        None if declared["amortized"] else x_o,
        uses_likelihood=declared.get("uses_likelihood", False),
        control=declared.get("control", False),
        any_set_size=declared.get("any_set_size", False),
        # An external method may reach a device that this torch cannot.
        device=str(device if plugin.external else checked_device(device)),
    )


def run_fit(
    task: Task, problem: Problem, fit: Callable[..., Infer], rng: Rng, settings: dict[str, Any]
) -> Fitted:
    start = time.perf_counter()
    with seeded_globals(rng, problem.device):
        infer = fit(problem, **deepcopy(settings))
    problem.check_budget()  # the method may have caught the error
    if not callable(infer):
        raise InferenceError("`fit` must return a function `infer(x_o, num_draws, rng)`.")
    return Fitted(task, problem, infer, time.perf_counter() - start - problem.simulator_seconds)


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


def evidence_of(task: Task, x_o: Array, posterior: Posterior) -> Inputs:
    """The method's estimate, or the median of ℓ = log p(θ) + log l(x | θ) − log q(θ | x)."""
    inputs, draws, learned = Inputs(), posterior.draws, posterior.log_likelihood
    if reason := _why_no_evidence(task, posterior):
        inputs.lack(reason, "log_evidence", "evidence_terms")
        return inputs
    if posterior.log_evidence is not None:
        estimate, estimator = posterior.log_evidence, posterior.evidence_estimator
        is_true = posterior.uses_true_likelihood
        inputs.lack("the method has no posterior density apart from its evidence", "evidence_terms")
    else:
        assert posterior.log_prob is not None
        joint = (
            task.prior.log_prob(draws) + learned(draws) if learned else task.log_joint(draws, x_o)
        )
        inputs.values["evidence_terms"] = terms = joint - posterior.log_prob(draws)
        is_true = learned is None
        inputs.notes["evidence_terms"] = TRUE_LIKELIHOOD if is_true else LEARNED_LIKELIHOOD
        estimate, estimator = np.median(terms), f"median of ℓ; {inputs.notes['evidence_terms']}"
    if reason := task.no_evidence if is_true else task.no_learned_evidence:
        inputs.lack(reason, "log_evidence")
    else:
        inputs.values["log_evidence"], inputs.notes["log_evidence"] = float(estimate), estimator
    if posterior.log_evidence is None:
        inputs.from_density = set(inputs.values)
    if is_true:
        inputs.from_true_likelihood = set(inputs.values)
    return inputs


def _why_no_evidence(task: Task, posterior: Posterior) -> str:
    if posterior.no_evidence or posterior.log_evidence is not None:
        return posterior.no_evidence
    if posterior.log_prob is None:
        return NO_DENSITY
    if posterior.log_likelihood is None and not task.has_likelihood:
        return "there is no likelihood, true or learned"
    return "" if task.prior.has_density else "the prior has no density"
