"""The contract that every metric passes, on an exact and a wrong posterior."""

from functools import cache, partial
from typing import Any

import numpy as np

from sbibench.arrays import Array, Rng, stream
from sbibench.checks import Violation, run_checks
from sbibench.checks.trial import SD, Trial
from sbibench.errors import NotApplicable
from sbibench.harness import Fitted, stacked
from sbibench.method import JointModel, Posterior, Problem, Simulations
from sbibench.plugins import find
from sbibench.plugins.inputs import OF_TEST_PAIRS, TRUTHS, sources_of

NUM_DRAWS, NUM_PAIRS, NUM_TEST_DRAWS = 1000, 100, 50


def check_metric(name: str) -> dict[str, str]:
    plugin = find("metric", name)

    def value(shift: float) -> float:
        needs = sources_of(plugin)
        inputs = _inputs(shift, plugin.declared.get("over_test_pairs", False))
        return plugin.load()(**{need: inputs[need] for need in needs}).value

    exact = cache(lambda: value(0))

    def result() -> None:
        if not np.isfinite(exact()):
            raise Violation(f"the exact posterior scores {exact()}")

    def seed() -> None:
        if value(0) != exact():
            raise Violation("equal inputs give different scores: take all randomness from `rng`")

    def direction() -> None:
        if not plugin.declared.get("ranks", True):
            raise NotApplicable("the metric does not rank methods")
        ideal, wrong = plugin.declared["ideal"], value(1.5)
        if not (exact() > wrong if ideal is None else abs(exact() - ideal) < abs(wrong - ideal)):
            raise Violation(
                f"a shifted posterior ({wrong:.3g}) ranks no worse than the exact one "
                f"({exact():.3g}): correct `ideal`, or declare `ranks=False`"
            )

    return run_checks({"result": result, "seed": seed, "direction": direction})


def _inputs(shift: float, over_test_pairs: bool) -> dict[str, Any]:
    """For the posterior of data that is `shift` standard deviations off."""
    task, rng = Trial(), stream("check")

    def infer(shift: float, x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        solution = task.closed_form(x := x_o + shift * SD * [1, -1, 0], num_draws, rng)
        return Posterior(
            solution.draws, log_prob=lambda theta: task.log_joint(theta, x) - solution.log_evidence
        )

    problem = Problem(task, Simulations.from_prior(task, 1, rng), rng)
    fitted, exact = (
        Fitted(
            task,
            problem,
            JointModel(
                partial(infer, by), task.simulate, task.pointwise_log_likelihood, np.asarray
            ),
        )
        for by in (shift, 0)
    )
    objects = {"task": task, "fit": fitted, "joint": fitted.joint, "rng": rng}
    if over_test_pairs:
        theta, x = task.successful_pairs(NUM_PAIRS, rng)
        answers = [
            fitted.for_test_pair(x[k], theta[k], NUM_TEST_DRAWS, rng) for k in range(NUM_PAIRS)
        ]
        given = {"test_theta": theta, "test_x": x, "prior_draws": task.prior.sample(10_000, rng)}
        evidences = np.array([task.closed_form(row, 1, rng).log_evidence for row in x])
        # The task is its own rival, and a data set of one point predicts it by its evidence.
        return (
            stacked(answers).values
            | given
            | objects
            | {name: evidences for name, source in OF_TEST_PAIRS.items() if source in TRUTHS}
            | {"rival_fit": exact}
        )
    truth = task.closed_form(task.x_o, NUM_DRAWS, rng)
    return fitted.for_observation(task.x_o, truth.draws, NUM_DRAWS, rng).values | {
        "reference": truth.draws,
        "reference_log_posterior": task.log_joint(truth.draws, task.x_o) - truth.log_evidence,
        "true_log_evidence": truth.log_evidence,
        "true_log_evidence_se": truth.log_evidence_se,
        "x_o": task.x_o,
        **objects,
    }
