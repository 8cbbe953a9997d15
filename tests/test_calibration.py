import numpy as np
import pytest
from scipy.stats import binom, norm

from sbibench.diagnostics.ranks import rank_test
from sbibench.errors import InputError
from sbibench.metrics import contraction, coverage, sbc, sbc_data, tarp, true_log_prob
from sbibench.task import Task
from sbibench.tasks.gaussian_linear import GaussianLinear

TASK = GaussianLinear(dim=3)


class SimulatorOnly(GaussianLinear):
    log_likelihood = Task.log_likelihood


def scores(rng, gain=0.5, shift=0.0, variance=0.05, task=TASK):
    """Of the posterior N(gain·x + shift, variance). The defaults are exact."""
    theta, x = task.simulate_from_prior(400, rng)
    mean, sd, prior_draws = gain * x + shift, np.sqrt(variance), task.prior.sample(5000, rng)
    draws = rng.normal(mean[:, None], sd, (400, 50, 3))
    at_truth, at_draws = (
        norm.logpdf(theta, mean, sd).sum(1),
        norm.logpdf(draws, mean[:, None], sd).sum(2),
    )
    return {
        "sbc": sbc.score(theta, draws, rng),
        "sbc_data": sbc_data.score(theta, x, draws, task, rng),
        "tarp": tarp.score(theta, draws, prior_draws, rng),
        "coverage": coverage.score(at_truth, at_draws, rng),
        "true_log_prob": true_log_prob.score(at_truth),
        "contraction": contraction.score(draws, prior_draws),
    }


def rejecting(results):
    return {name for name, score in results.items() if (score.p_value or 1) <= 0.001}


def test_the_exact_posterior_gets_the_known_values(rng):
    results = scores(rng)
    assert rejecting(results) == set()
    assert results["coverage"].value == pytest.approx(0, abs=0.05)
    assert results["contraction"].value == pytest.approx(0.5, abs=0.03)
    assert results["true_log_prob"].value == pytest.approx(
        -3 * norm(0, 0.05**0.5).entropy(), abs=0.2
    )


@pytest.mark.parametrize(("variance", "sign"), [(0.01, -1), (0.25, 1)])
def test_coverage_tells_overconfident_from_cautious(variance, sign, rng):
    results = scores(rng, variance=variance)
    assert rejecting(results) == {"sbc", "sbc_data", "tarp", "coverage"}
    assert sign * results["coverage"].value > 0.3


def test_a_shift_is_rejected(rng):
    assert rejecting(scores(rng, shift=0.2)) >= {"sbc", "coverage"}


@pytest.mark.parametrize("task", [TASK, SimulatorOnly(dim=3)], ids=["likelihood", "simulator"])
def test_only_the_data_dependent_test_rejects_the_prior(task, rng):
    assert rejecting(scores(rng, gain=0, variance=0.1, task=task)) == {"sbc_data"}


@pytest.mark.parametrize("case", ["independent", "identical", "tied"])
def test_exact_ranks_are_rejected_at_the_nominal_rate(case, rng):
    num_rejected = 0
    for _ in range(300):
        quantities = rng.normal(size=(60, 21, 4))
        quantities = {"identical": quantities[..., [0] * 4], "tied": quantities.round()}.get(
            case, quantities
        )
        score = rank_test(quantities, rng)
        inside = (score.band[0] <= score.curves) & (score.curves <= score.band[1])
        assert inside.all() == score.passed
        num_rejected += not score.passed
    low, high = binom.interval(0.998, 300, 0.05)
    assert low <= num_rejected <= high


def test_sbc_is_the_largest_ecdf_gap():
    assert sbc.score(np.zeros((30, 1)), np.ones((30, 9, 1))).value == pytest.approx(0.9)


def test_bad_test_draws_are_refused():
    with pytest.raises(InputError, match="NaN"):
        sbc.score(np.zeros((30, 1)), np.full((30, 9, 1), np.nan))
    with pytest.raises(InputError, match="do not fit"):
        sbc.score(np.zeros((30, 2)), np.ones((30, 9, 1)))
