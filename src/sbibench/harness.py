"""Fits a method under the benchmark's rules, and turns its posteriors into metrics' inputs."""

import time
import weakref
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sbibench.answers import Densities, guarded_joint
from sbibench.arrays import Array, Rng
from sbibench.devices import checked_device, seeded_globals
from sbibench.errors import InferenceError, InputError, NotApplicable
from sbibench.method import (
    LEARNED_LIKELIHOOD,
    NOT_JOINT,
    TRUE_LIKELIHOOD,
    Infer,
    JointModel,
    Posterior,
    Problem,
    Simulations,
)
from sbibench.plugins import Plugin, find
from sbibench.samples import MAX_PARAMETERS, checked_draws, equally_weighted
from sbibench.task import Task

NO_DENSITY = "the method has no normalised density"


@dataclass
class Inputs:
    """What metrics can ask for, by name. A note says how a value was made, or why it is missing."""

    values: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # why a value would be wrong
    from_true_likelihood: set[str] = field(default_factory=set)

    @property
    def facts(self) -> dict[str, Any]:
        """For JSON, and then for `metric.score_facts`."""
        return {
            "failures": self.failures,
            "from_true_likelihood": sorted(self.from_true_likelihood),
        }

    def lack(self, reason: str, *names: str) -> None:
        self.notes |= dict.fromkeys(names, reason)


def stacked(answers: list[Inputs]) -> Inputs:
    """The inputs of all test pairs, from those of each."""
    values = {key: np.stack([each.values[key] for each in answers]) for key in answers[0].values}
    return replace(answers[0], values=values)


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

    def posterior(self, x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        """Checked draws of equal weight."""
        if not self.problem.serves(x_o):
            raise InputError(
                "This method was fitted to another observation, and holds only for that."
            )
        self.problem.check_size(x_o)
        question = x_o.copy(), num_draws, deepcopy(rng)
        posterior = self._ask(x_o, num_draws, rng)
        prior = self.task.prior
        draws = checked_draws(posterior.draws, "method's draws", max(prior.dim, MAX_PARAMETERS))
        draws = equally_weighted(draws, posterior.weights, num_draws, rng)
        if draws.shape != (num_draws, prior.dim):
            raise InferenceError(
                f"The draws have the shape {draws.shape}, not {(num_draws, prior.dim)}."
            )
        if num_outside := (~prior.contains(draws)).sum():
            raise InferenceError(f"{num_outside} of {num_draws} draws lie outside the prior.")
        densities = Densities(posterior, draws, lambda: self._ask(*deepcopy(question)))
        self._latest = weakref.ref(densities)  # those that nobody keeps need no care
        return replace(
            posterior,
            draws=draws.copy(order="K"),
            weights=None,
            log_prob=densities.guarded("log_prob"),
            log_likelihood=densities.guarded("log_likelihood"),
            log_evidence=_one_number(posterior.log_evidence),
            uses_true_likelihood=self.problem.uses_likelihood and not posterior.log_likelihood,
        )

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

    def for_observation(self, x_o: Array, reference: Array, num_draws: int, rng: Rng) -> Inputs:
        """The density is evaluated at `reference`, which may be empty, after the draws are made."""
        posterior = self.posterior(x_o, num_draws, rng)
        inputs = evidence_of(self.task, x_o, posterior)
        inputs.values["draws"] = posterior.draws
        if posterior.log_prob is None:
            inputs.lack(NO_DENSITY, "reference_log_prob")
        elif len(reference):
            inputs.values["reference_log_prob"] = posterior.log_prob(reference)
        return inputs

    def for_test_pair(self, x: Array, theta: Array, num_draws: int, rng: Rng) -> Inputs:
        posterior = self.posterior(x, num_draws, rng)
        evidence = evidence_of(self.task, x, posterior)
        inputs = Inputs(
            {f"test_{name}": value for name, value in evidence.values.items()},
            {f"test_{name}": note for name, note in evidence.notes.items()},
            from_true_likelihood={f"test_{name}" for name in evidence.from_true_likelihood},
        )
        inputs.values["test_draws"] = posterior.draws
        if posterior.log_prob is None:
            inputs.lack(NO_DENSITY, "test_theta_log_prob", "test_draws_log_prob")
        else:
            log_prob = posterior.log_prob(np.vstack([theta, posterior.draws]))
            inputs.values |= {
                "test_theta_log_prob": log_prob[0],
                "test_draws_log_prob": log_prob[1:],
            }
        return inputs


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
