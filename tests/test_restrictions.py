"""Methods keep to a prior's true support, with densities of mass 1 on it."""

import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sbi.utils import mcmc_transform, within_support
from scipy import stats
from torch import distributions as d

import sbibench
from sbibench.arrays import stream
from sbibench.errors import InferenceError
from sbibench.harness import run_fit
from sbibench.method import Posterior, Problem, Simulations
from sbibench.methods._sbi_prior import SbiPrior
from sbibench.other_priors import Marginals
from sbibench.plugins import load_task
from sbibench.plugins.external import Question, fit_external
from sbibench.priors import Prior
from sbibench.sampling.restriction import keep_to_prior
from sbibench.sampling.smc import sample_posterior
from sbibench.task import Data, Task
from sbibench.templates import method as template
from toy_tasks import fitted

slow = partial(pytest.param, marks=pytest.mark.slow)


class Ordered(Task):
    """The observation lies on the forbidden side, so much of a smooth fit leaks."""

    prior = Marginals([stats.uniform()] * 2, lambda theta: theta[:, 0] < theta[:, 1])
    data, x_o = Data((2,)), np.array([0.6, 0.45])

    def simulate(self, theta, rng):
        assert (theta[:, 0] < theta[:, 1]).all()
        return rng.normal(theta, 0.2)

    def log_likelihood(self, theta, x):
        return stats.norm.logpdf(x, theta, 0.2).sum(1)


class LogUniform(Task):
    prior = d.TransformedDistribution(d.Uniform(-torch.ones(2), torch.ones(2)), d.ExpTransform())
    x_o = np.array([1.0, -1.0])

    def simulate(self, theta, rng):
        return rng.normal(np.log(theta), 0.7)


def mass(log_prob, prior, size=80):
    nodes = np.linspace(prior.low, prior.high, 2 * size + 1)[1::2]
    # Unequal steps keep the nodes off the diagonal.
    others = np.linspace(prior.low, prior.high, 2 * size + 3)[1::2]
    grid = np.stack(np.meshgrid(nodes[:, 0], others[:, 1]), -1).reshape(-1, 2)
    return np.exp(log_prob(grid)).mean() * np.prod(prior.high - prior.low)


def run(task, fit, rng):
    return run_fit(task, Problem(task, Simulations.from_prior(task, 300, rng), rng), fit, rng, {})


@pytest.mark.parametrize(
    "method",
    [
        *("npe", "linear", "rej_abc", "smc_abc", "npe_is"),
        slow("snpla"),
        *map(slow, ["jana", "snpe", "tsnpe", "fmpe", "npe_sc", "jana_sc", "nle", "snre"]),
        *map(slow, ["histogram", "sbi_npe", "sbi_snpe", "sbi_nle", "sbi_nre"]),
    ],
)
def test_the_suites_methods_keep_to_a_restriction(method, rng):
    task, options = Ordered(), {}
    if method.removeprefix("sbi_") in ("snpe", "snpla", "tsnpe", "snre", "smc_abc"):
        options["num_rounds"] = 2
    if method not in ("linear", "rej_abc", "smc_abc") and not method.startswith("sbi_"):
        options["effort"] = 0.05
    fit = fitted(method, task, 1000, rng, task.x_o, **options)
    posterior = fit.posterior(task.x_o, 1000, rng)
    assert (posterior.draws[:, 0] < posterior.draws[:, 1]).all()
    grid = task.prior.sample(20_000, rng)
    weights = np.exp(task.log_likelihood(grid, task.x_o[None]))
    assert posterior.draws.mean(0) == pytest.approx(weights @ grid / weights.sum(), abs=0.08)
    if posterior.log_prob:
        assert mass(posterior.log_prob, task.prior) == pytest.approx(1, abs=0.03)
        assert posterior.log_prob(task.x_o[None]) == -np.inf


def test_the_sampler_needs_no_likelihood_where_the_prior_forbids(rng):
    def log_gap(theta):
        return np.log(theta[:, 1] - theta[:, 0])

    solution = sample_posterior(log_gap, Ordered.prior, 2000, rng)
    assert solution.log_evidence == pytest.approx(np.log(1 / 3), abs=0.05)


def test_another_method_fails_on_a_restriction_and_the_template_does_not(rng):
    task = Ordered()

    def careless(problem):
        return lambda x_o, num_draws, rng: Posterior(rng.random((num_draws, 2)))

    with pytest.raises(InferenceError, match="outside the prior: they break its restriction"):
        run(task, careless, rng).posterior(task.x_o, 100, rng)
    assert len(run(task, template.fit, rng).posterior(task.x_o, 2000, rng).draws) == 2000


def test_the_harness_picks_an_external_methods_draws_from_its_candidates(
    rng, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)

    class Split(Ordered):
        prior = Marginals([stats.uniform()] * 2, lambda theta: abs(theta[:, 0] - 0.5) > 0.05)

        def simulate(self, theta, rng):
            return rng.normal(theta, 0.2)

    task, script = Split(), Path(sbibench.__file__).parent / "templates" / "external.py"
    plugin = SimpleNamespace(declared={"amortized": True}, defaults=lambda: {"num_kept": 30})
    question = Question(task.x_o, np.empty((0, 2)), 500, ("draws",))
    fit = partial(fit_external, plugin, [sys.executable, "-P", str(script)], [question])
    draws = run(task, fit, rng).posterior(task.x_o, 500, rng).draws
    assert len(np.unique(draws, axis=0)) == 500
    assert (abs(draws[:, 0] - 0.5) > 0.05).all()


UNIFORM_CANDIDATES = """
import json, numpy as np
problem = json.load(open("problem.json"))
for k in range(1, len(problem["num_draws"]) + 1):
    if problem["stage"] == "sample":
        np.savetxt(f"candidates/{k}.csv", np.random.default_rng(k).random((9000, 2)), "%.17g", ",")
    else:
        np.savetxt(f"log_prob/{k}.csv", np.zeros(len(open(f"points/{k}.csv").readlines())))
"""


def test_the_density_of_candidates_is_renormalised(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    task, points = Ordered(), np.array([[0.2, 0.7]])
    plugin = SimpleNamespace(declared={"amortized": True, "density": True}, defaults=dict)
    question = Question(task.x_o, points, 2000, ("draws",))
    fit = partial(fit_external, plugin, [sys.executable, "-c", UNIFORM_CANDIDATES], [question])
    posterior = run(task, fit, rng).posterior(task.x_o, 2000, rng)
    assert posterior.log_prob(points) == pytest.approx([np.log(2)], abs=0.04)


def shifted_normal(shift):
    normal = stats.multivariate_normal([0.5 + shift, 0.5 - shift], 0.05**2)
    return lambda x_o, num_draws, rng: Posterior(
        normal.rvs(num_draws, rng).reshape(-1, 2), log_prob=normal.logpdf
    )


@settings(max_examples=15)
@given(st.floats(-0.15, 0.04), st.integers(1, 3000))
def test_a_density_is_divided_by_its_allowed_share(shift, num_draws):
    infer, points = shifted_normal(shift), np.array([[0.4, 0.6], [0.5, 0.55]])
    posterior = keep_to_prior(Ordered.prior, infer)(None, num_draws, stream(num_draws))
    assert posterior.draws.shape == (num_draws, 2)
    assert Ordered.prior.contains(posterior.draws).all()
    exact = infer(None, 1, stream(0)).log_prob(points) - stats.norm.logcdf(-shift * 2**0.5 / 0.05)
    assert posterior.log_prob(points) == pytest.approx(exact, abs=0.025)


def test_a_fit_that_is_almost_all_forbidden_fails(rng):
    with pytest.raises(InferenceError, match=r"restriction forbids 100\.00%"):
        keep_to_prior(Ordered.prior, shifted_normal(0.3))(None, 10, rng)


def test_sbi_is_given_the_true_support():
    points = torch.tensor([[0.4, 2.7], [0.3, 1.0], [1.0, 2.8]])
    assert within_support(SbiPrior(LogUniform.prior, "cpu"), points).tolist() == [1, 0, 0]
    points = torch.tensor([[0.2, 0.7], [0.7, 0.2]])
    assert within_support(SbiPrior(Ordered.prior, "cpu"), points).tolist() == [1, 0]
    mixed = Prior([stats.norm(), stats.expon(), stats.uniform(0.1, 0.2)])
    far = mcmc_transform(SbiPrior(mixed, "cpu")).inv(torch.tensor([[-30.0] * 3, [30.0] * 3]))
    assert mixed.contains(far.double().numpy()).all()


@pytest.mark.slow
def test_stock_sbi_gets_the_true_bounds(rng):
    task = LogUniform()
    posterior = fitted("sbi_npe", task, 150, rng).posterior(task.x_o, 2000, rng)
    assert ((posterior.draws > task.prior.low) & (posterior.draws < task.prior.high)).all()
    assert mass(posterior.log_prob, task.prior) == pytest.approx(1, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["sbi_npe", "npe", "linear"])
def test_the_epidemics_changes_stay_in_order(method, rng):
    task = load_task("covid", num_days=10)
    x_o = task.successful_pairs(1, rng)[1][0]
    draws = fitted(method, task, 300, rng).posterior(x_o, 200, rng).draws
    assert np.isfinite(task.prior.log_prob(draws)).all()
