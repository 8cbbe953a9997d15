"""The contract that every method passes, on a small task and budget.

An external method's rule runs this module as its harness, so the check sees its environment.
"""

import json
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np

from sbibench.arrays import stream
from sbibench.checks import RESULTS, Violation, run_checks
from sbibench.checks.trial import HIGH, LOW, Trial
from sbibench.errors import NotApplicable
from sbibench.harness import pose_problem, run_fit
from sbibench.method import Posterior, Simulations
from sbibench.plugins import find
from sbibench.plugins.external import Question, fit_external

BUDGET, NUM_DRAWS = 200, 500
GRID_SIZE = 100


def check_method(name: str, command: list[str] | None = None) -> dict[str, str]:
    task, plugin = Trial(), find("method", name)
    simulations = Simulations.from_prior(task, BUDGET, stream("check"))
    # The nodes crowd towards the prior's edges, where a density may pile up.
    edges = (1 - np.cos(np.linspace(0, np.pi, GRID_SIZE + 1))) / 2
    nodes, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    grid = LOW + (HIGH - LOW) * np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    areas = np.outer(widths, widths).ravel() * (HIGH - LOW).prod()

    def posterior_for(seed: int, verify: bool = False) -> Posterior:
        rng, question = stream("fit", seed), Question(task.x_o, grid, NUM_DRAWS, ("draws", seed))
        problem = pose_problem(plugin, task, simulations, rng, task.x_o, {})
        fit = (
            partial(fit_external, plugin, command or [], [question])
            if plugin.external
            else plugin.load()
        )
        fitted = run_fit(task, problem, fit, rng, {})
        return fitted.posterior(task.x_o, NUM_DRAWS, stream(*question.coordinates), verify)

    first, again = cache(partial(posterior_for, 0)), cache(partial(posterior_for, 0, verify=True))

    def draws() -> None:
        """The harness refuses wrong shapes, NaN, draws outside the prior and overspending."""
        first()

    def seed() -> None:
        if not np.array_equal(first().draws, again().draws):
            raise Violation(
                "one seed gives different draws: take all randomness from the given seeds"
            )
        if np.array_equal(first().draws, posterior_for(1).draws):
            raise Violation(
                "two seeds give the same draws: the method ignores the seeds that it is given"
            )

    def density() -> None:
        if (log_prob := first().log_prob) is None:
            raise NotApplicable("the method has no density")
        masses = np.exp(log_prob(grid)) * areas
        if not abs(masses.sum() - 1) < 0.1:
            raise Violation(f"`log_prob` integrates to {masses.sum():.3g} over the prior, not to 1")
        mean = masses @ grid / masses.sum()
        sd, own = np.sqrt(masses @ (grid - mean) ** 2 / masses.sum()), first().draws
        if (abs(own.mean(0) - mean) > 0.4 * sd).any() or (abs(np.log(own.std(0) / sd)) > 0.4).any():
            raise Violation("the draws do not follow `log_prob`")
        if verified := again().log_prob:
            verified(again().draws)  # the test that every run makes

    def evidence() -> None:
        if (value := first().log_evidence) is None:
            raise NotApplicable("the method gives no evidence of its own")
        if not np.isfinite(value):
            raise Violation(f"`log_evidence` is {value}")

    return run_checks({"draws": draws, "seed": seed, "density": density, "evidence": evidence})


if __name__ == "__main__":
    Path(RESULTS).write_text(json.dumps(check_method(sys.argv[1], sys.argv[2:])))
