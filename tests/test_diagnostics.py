"""JANA's diagnostics and the likelihood-ratio tests, on exact models and on planted faults."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import sbibench.api as sb
from sbibench import priors
from sbibench.arrays import log_normal, stream
from sbibench.diagnostics.out_of_simulation import OutOfSimulationTest
from sbibench.diagnostics.predictive import exact_loo
from sbibench.diagnostics.ranks import calibration_errors
from sbibench.errors import NotApplicable
from sbibench.harness import Fitted
from sbibench.method import JointModel, Posterior, Problem, Simulations
from toy_tasks import Failing, Trials


class NormalTrials(Trials):
    prior = priors.normal([0.0], [[1.0]])


def exact(task=None, noise=1.0, narrowing=1.0):
    """The conjugate answers. `noise` damages the likelihood, and `narrowing` the posterior."""
    task, rng = task or NormalTrials(), stream("exact")

    def infer(x, num_draws, rng):
        mean, sd = x.sum() / (len(x) + 1), narrowing / np.sqrt(len(x) + 1)
        return Posterior(
            rng.normal(mean, sd, (num_draws, 1)),
            log_prob=lambda theta: log_normal(theta[:, 0], mean, sd),
            log_likelihood=lambda theta: log_normal(x, theta, noise).sum(1),
        )

    model = JointModel(
        infer,
        lambda theta, rng: rng.normal(theta, noise, (len(theta), 12)),
        lambda theta, x: log_normal(x, theta, noise),
        lambda x: np.column_stack([x.mean(1), x.std(1)]),
    )
    return Fitted(
        task, Problem(task, Simulations.from_prior(task, 1, rng), rng, any_set_size=True), model
    )


def log_predictive(x_new, x):
    return norm.logpdf(x_new, x.sum() / (len(x) + 1), np.sqrt(1 + 1 / (len(x) + 1)))


def test_evidence_elpd_and_loo_match_their_closed_forms(rng):
    x, fit = Trials.x_o, exact()
    evidence = sb.evidence(fit, x)
    chain = sum(log_predictive(x[k], x[:k]) for k in range(len(x)))
    assert evidence[:3] == pytest.approx([chain] * 3)
    assert np.ptp(sb.evidence(exact(narrowing=0.5), x)[1:3]) > 1
    assert sb.elpd(fit, x, [2.5]) == pytest.approx(log_predictive(np.array([2.5]), x), abs=0.03)
    left_out = [log_predictive(x[k], np.delete(x, k)) for k in range(len(x))]
    assert sb.loo(fit, x, 20_000) == pytest.approx(left_out, abs=0.015)
    assert exact_loo(NormalTrials(), x, rng) == pytest.approx(left_out, abs=0.04)
    # Leaving nothing out flatters by more than that.
    assert sb.elpd(fit, x, x, 20_000).sum() - sum(left_out) > 0.4


class UpperBound(Trials):
    def log_likelihood(self, theta, x):
        return np.where(x < theta, -np.log(theta), -np.inf).sum(1)


def test_exact_loo_reaches_parameters_that_only_the_point_left_out_forbids(rng):
    task, x = UpperBound(), np.array([0.3, 0.5, 0.9, 2.0])
    expected = [task.answer(x)[2] - task.answer(np.delete(x, k))[2] for k in range(4)]
    assert exact_loo(task, x, rng) == pytest.approx(expected, abs=0.15)


def test_only_joint_sbc_sees_a_damaged_likelihood():
    def p_value(fit, joint):
        return sb.calibration(fit, joint, 400, 30).p_value

    assert min(p_value(exact(), True), p_value(exact(noise=2), False)) > 0.01
    assert p_value(exact(noise=2), True) <= 0.001


@given(st.integers(5, 200), st.integers(0, 100))
def test_uniform_ranks_have_no_calibration_error(num_draws, seed):
    draws = np.tile(stream(seed).permutation(num_draws)[:, None], (num_draws + 1, 1, 1))
    truth = np.arange(num_draws + 1)[:, None] - 0.5
    assert calibration_errors(truth, draws) == pytest.approx(0, abs=1e-12)
    # Ranks that all lie at the top cover nothing, up to the last rank's share.
    assert calibration_errors(truth + 1000, draws) > 0.44 * (num_draws >= 100)


@pytest.mark.parametrize(("size", "num_values"), [(1, 12), (3, 4)])
def test_the_out_of_simulation_test_keeps_its_level_and_has_power(size, num_values, rng):
    task, summarise = NormalTrials(), exact().joint.summarise
    test = OutOfSimulationTest(task, lambda x: 1e4 * summarise(x), rng, size, num_values)
    theta, x = task.successful_pairs(1000 * size, rng)
    assert (test.p_values(x[:, :num_values]) <= 0.05).mean() == pytest.approx(0.05, abs=0.03)
    wrong = task.simulate_misspecified(theta[: 100 * size], 1, rng)[:, :num_values]
    assert (test.p_values(wrong) <= 0.05).mean() > 0.5
    assert sb.out_of_simulation(exact(), *[10 * Trials.x_o] * size).p_value == 0.001


def test_the_likelihood_ratio_takes_the_prior_out():
    ratio = sb.likelihood_ratio(exact(), x := Trials.x_o)
    assert ratio.estimate == pytest.approx(x.mean(), abs=0.02)
    # The posterior's mean lies 0.13 lower.
    ends = x.mean() + np.array([[-1.96], [1.96]]) / np.sqrt(12)
    assert ratio.p_value(ends) == pytest.approx([0.05, 0.05], abs=0.002)
    assert ratio.in_region(ends, 0.96).all()
    assert not ratio.in_region(ends, 0.94).any()


def test_the_maximum_is_found_in_ten_dimensions():
    task, x_o = sb.load_task("gaussian_linear"), np.linspace(-0.5, 0.5, 10)
    statistic = sb.likelihood_ratio(sb.fit("exact", task, 1), x_o).statistic(np.zeros(10))
    assert statistic == pytest.approx((x_o**2).sum() / 0.1, abs=0.1)


def test_coverage_is_nominal_only_for_the_true_likelihood():
    assert sb.coverage(exact(), [1.0], 0.68, 150) == pytest.approx(0.68, abs=0.11)
    assert sb.coverage(exact(narrowing=0.4), [1.0], 0.68, 60) < 0.5


def test_what_does_not_apply_says_why():
    plain = replace(exact(), infer=exact().infer.infer)
    with pytest.raises(NotApplicable, match="together"):
        sb.surrogate(plain, [0.0])
    with pytest.raises(NotApplicable, match="one point fewer"):
        sb.loo(exact(), [1.0, 2.0])
    distracted = sb.load_task("slcp_distractors")
    with pytest.raises(NotApplicable):
        sb.evidence(sb.fit("prior", distracted, 1), sb.simulate(distracted, 1)[1])
    with pytest.raises(NotApplicable, match="no misspecified"):
        sb.simulate(Failing(), 3, severity=0.5)
