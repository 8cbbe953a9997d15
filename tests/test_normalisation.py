"""A density that is not that of the draws fails its rows, on a task without a likelihood too."""

import sys
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm
from torch.distributions import Normal

import sbibench.api as sb
from projects import write
from sbibench import priors
from sbibench.arrays import log_normal, stream
from sbibench.errors import InferenceError
from sbibench.harness import pose_problem, run_fit, stacked
from sbibench.method import Posterior, Problem, Simulations
from sbibench.plugins import find
from sbibench.plugins.external import Question, fit_external
from sbibench.task import Data, Task

OF_PAIRS = {"test_theta_log_prob", "test_draws_log_prob"}


class Blind(Task):
    data = Data((1,))

    def __init__(self, dim=2, prior=None):
        self.prior = prior or Normal(torch.zeros(dim), 1)

    def simulate(self, theta, rng):
        return rng.normal(theta[:, :1])


def fitted(infer, task):
    rng = stream("fit")
    problem = Problem(task, Simulations.from_prior(task, 1, rng), rng)
    return run_fit(task, problem, lambda _: infer, rng, {})


def gaussian(dim, spoil=lambda log_q, theta, x: log_q):
    def infer(x, num_draws, rng):
        return Posterior(
            rng.normal(x, 0.5, (num_draws, dim)),
            log_prob=lambda theta: spoil(log_normal(theta, x, 0.5).sum(1), theta, x),
        )

    return fitted(infer, Blind(dim))


def on_observation(fit, rng, num_draws=4000):
    return fit.for_observation(np.ones(1), fit.task.prior.sample(5, rng), num_draws, rng)


def on_pairs(fit, rng, num_pairs=40):
    pairs = zip(*fit.task.successful_pairs(num_pairs, rng), strict=True)
    return stacked([fit.for_test_pair(x, theta, 100, rng) for theta, x in pairs])


def assert_fails(fit, rng, cause=""):
    single, pairs = on_observation(fit, rng), on_pairs(fit, rng)
    assert (set(single.values), set(single.failures)) == ({"draws"}, {"reference_log_prob"})
    assert (set(pairs.values), set(pairs.failures)) == ({"test_draws"}, OF_PAIRS)
    assert all(cause in text for each in (single, pairs) for text in each.failures.values())


def assert_passes(fit, rng):
    assert on_observation(fit, rng).failures == on_pairs(fit, rng).failures == {}


@pytest.mark.parametrize("dim", [1, 10, 34])
@pytest.mark.parametrize(("mass", "cause"), [(1.5, "at least 1."), (0.67, "at most 0.")])
def test_a_wrong_mass_fails_only_the_density(dim, mass, cause, rng):
    assert_fails(gaussian(dim, lambda log_q, *_: log_q + np.log(mass)), rng, cause)


@pytest.mark.parametrize(
    ("offset", "fails"), [(0, False), (392 * np.log(2 * np.pi), True), (-1, True)]
)
@pytest.mark.slow
def test_the_mass_of_an_image(offset, fails, rng):
    fit = gaussian(784, lambda log_q, *_: log_q + offset)
    assert bool(on_observation(fit, rng, 2000).failures) == fails


FAULTS = {
    "a potential": lambda log_q, theta, x: log_q + log_normal(x, 0.0, 2**0.5).sum(),
    "the sd for the variance": lambda _, theta, x: log_normal(theta, x, 0.5**2).sum(1),
    "another mean": lambda _, theta, x: log_normal(theta, x + np.array([0.4, 0]), 0.5).sum(1),
    "a correlation": lambda _, theta, x: multivariate_normal.logpdf(
        theta - x, cov=[[0.25, 0.2], [0.2, 0.25]]
    ),
    "NaN": lambda log_q, theta, x: np.where(theta[:, 0] < x - 0.5, np.nan, log_q),
    "infinite": lambda log_q, theta, x: np.where(theta[:, 0] < x - 0.5, np.inf, log_q),
    "a column": lambda log_q, *_: log_q[:, None],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_other_wrong_densities_fail(fault, rng):
    assert_fails(gaussian(2, FAULTS[fault]), rng)


def test_masses_that_cancel_over_data_sets_fail(rng):
    pairs = on_pairs(gaussian(2, lambda log_q, theta, x: log_q + 0.5 * x), rng, 100)
    assert set(pairs.failures) == OF_PAIRS


def test_one_test_pair_cannot_lift_the_mean(rng):
    fit, x = gaussian(2, lambda log_q, theta, x: log_q + 50 * (x == 7)), np.arange(40.0)[:, None]
    assert stacked([fit.for_test_pair(row, np.zeros(2), 100, rng) for row in x]).failures


@pytest.mark.parametrize("jacobian", [1, 0])
def test_a_missing_jacobian_fails(jacobian, rng):
    def infer(x, num_draws, rng):
        """Without the Jacobian, its mass happens to be 1 too."""
        return Posterior(
            rng.lognormal(-0.5, 1, (num_draws, 1)),
            log_prob=lambda t: (norm.logpdf(np.log(t), -0.5) - jacobian * np.log(t))[:, 0],
        )

    fit = fitted(infer, Blind(prior=priors.log_normal([0.0], [1.0])))
    (assert_passes if jacobian else assert_fails)(fit, rng)


@pytest.mark.parametrize("offset", [0, 1])
def test_more_draws_are_asked_for_where_a_test_pair_has_too_few(offset, rng):
    factor = rng.normal(size=(34, 34))
    density = multivariate_normal(cov=factor @ factor.T)

    def infer(x, num_draws, rng):
        return Posterior(density.rvs(num_draws, rng), log_prob=lambda t: density.logpdf(t) + offset)

    assert bool(on_pairs(fitted(infer, Blind(34)), rng, 10).failures) == bool(offset)


@given(st.integers(1, 15), st.integers(1, 6), st.floats(-6, 0), st.sampled_from([15, 100, 1500]))
def test_thin_modes_raise_no_alarm(dim, num_modes, log_width, num_draws):
    rng = stream(dim, num_modes, num_draws)
    means = rng.normal(size=(num_modes, dim))
    sds = np.exp(log_width * rng.random((num_modes, dim)))

    def log_prob(theta):
        return logsumexp(log_normal(theta[:, None], means, sds).sum(2), 1) - np.log(num_modes)

    def infer(x, size, rng):
        mode = rng.integers(num_modes, size=size)
        return Posterior(rng.normal(means[mode], sds[mode]), log_prob=log_prob)

    assert on_observation(fitted(infer, Blind(dim)), rng, num_draws).failures == {}


@pytest.mark.parametrize("offset", [0, 1])
def test_weighted_draws_are_judged_with_their_weights(offset, rng):
    def infer(x, num_draws, rng):
        draws = rng.normal(size=(5 * num_draws, 2))
        weights = np.exp((log_normal(draws, 0.5, 0.3) - log_normal(draws, 0.0, 1.0)).sum(1))
        return Posterior(draws, weights, lambda t: log_normal(t, 0.5, 0.3).sum(1) + offset)

    (assert_fails if offset else assert_passes)(fitted(infer, Blind()), rng)


@pytest.mark.parametrize("shape", [0.02, 0.5])
def test_a_density_that_piles_up_at_a_bound_raises_no_alarm(shape, rng):
    assert_passes(sb.fit("prior", Blind(prior=priors.gamma([shape] * 2, [1.0] * 2)), 1), rng)


def test_python_refuses_the_density_and_its_evidence_but_not_the_draws():
    class Known(Blind):
        def log_likelihood(self, theta, x):
            return log_normal(x[:, 0], theta[:, 0], 1.0)

    fit = fitted(gaussian(2, lambda log_q, *_: log_q + 1).infer, Known())
    posterior = sb.sample(fit, [1.0], 5)
    assert posterior.draws.shape == (5, 2)
    for call in (partial(posterior.log_prob, posterior.draws), partial(sb.evidence, fit, [1.0])):
        with pytest.raises(InferenceError, match="not normalised"):
            call()
    assert {"log_evidence", "evidence_terms"} < set(on_observation(fit, stream(0)).failures)


PROGRAM = """
import json, numpy as np
problem = json.load(open("problem.json"))
for k, (size, seed) in enumerate(zip(problem["num_draws"], problem["draw_seeds"]), 1):
    if problem["stage"] == "sample":
        draws = np.random.default_rng(seed).normal(size=(size, 2))
        np.savetxt(f"draws/{k}.csv", draws, delimiter=",")
    else:
        points = np.loadtxt(f"points/{k}.csv", delimiter=",")
        np.savetxt(f"log_prob/{k}.csv", -(points**2).sum(1) / 2 - problem["settings"]["constant"])
"""


@pytest.mark.parametrize(("constant", "fails"), [(np.log(2 * np.pi), False), (0.0, True)])
def test_an_external_density_is_tested_too(constant, fails, tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    rule = "fit = external_method(amortized=True, density=True)"
    write(tmp_path, {"methods/other.smk": rule, "fit.py": PROGRAM})
    task, plugin, x, theta = Blind(), find("method", "other"), np.ones(1), np.zeros((1, 2))
    problem = pose_problem(plugin, task, Simulations.from_prior(task, 5, rng), rng, x, {})
    questions = [Question(x, theta, size, (size,)) for size in (2000, 5)]
    command = [sys.executable, str(tmp_path / "fit.py")]
    fit = partial(fit_external, plugin, command, questions)
    fit = run_fit(task, problem, fit, rng, {"constant": constant})
    answers = (
        fit.for_observation(x, theta, 2000, rng),
        stacked([fit.for_test_pair(x, theta, 5, rng)]),
    )
    assert [bool(each.failures) for each in answers] == [fails, fails]
