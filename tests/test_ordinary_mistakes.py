"""Ordinary names, priors and slips that could each give a plausible wrong number."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import sbibench.api as sb
from sbibench import priors
from sbibench.errors import InferenceError, InputError
from sbibench.method import Problem, Simulations
from sbibench.other_priors import Marginals
from sbibench.plugins import find
from sbibench.plugins.scoring import score_files
from sbibench.reference.likelihood_mass import why_no_evidence
from sbibench.reference.simulated_pairs import check_likelihood
from sbibench.sampling.normalisation import Examination, Probe, density_fault
from sbibench.task import Task


@pytest.fixture
def mmd(tmp_path):
    def score(draws, reference):
        paths = tmp_path / "draws.csv", tmp_path / "reference.csv"
        for frame, path in zip((draws, reference), paths, strict=True):
            frame.to_csv(path, index=False)
        return score_files(*paths, [find("metric", "mmd")])["mmd"].value

    return score


def two_frames(rng, dim=2):
    return [pd.DataFrame(rng.normal(size=(400, dim))).add_prefix("b") for _ in range(2)]


@pytest.mark.parametrize("name", ["lp", "logP", "logL", "log_q"])
def test_a_parameter_named_like_a_log_density_is_scored(name, mmd, rng):
    first, second = (f.assign(c=f.b0 + rng.normal(size=400)) for f in two_frames(rng))
    first["c"] += 2
    renamed = (frame.rename(columns={"c": name}) for frame in (first, second))
    assert mmd(*renamed) == mmd(first, second) > 0.1


@pytest.mark.parametrize(("dim", "modes"), [(2, [0]), (30, [0]), (2, [-8, 8])])
def test_a_log_density_of_that_name_is_not(dim, modes, mmd, rng):
    frames = two_frames(rng, dim)
    first, second = (
        frame.assign(b0=frame.b0 + rng.choice(modes, 400), lp=constant - (frame**2).sum(axis=1) / 2)
        for frame, constant in zip(frames, (0, 50), strict=True)
    )
    assert mmd(first, second) == mmd(first.drop(columns="lp"), second.drop(columns="lp"))


def test_a_weight_in_both_files_weighs_only_if_it_looks_like_weights(mmd, rng):
    first, second = (f.assign(weight=rng.normal(70, 5, 400)) for f in two_frames(rng))
    with pytest.raises(InputError, match="may hold a parameter or weights"):
        mmd(first, second)
    first["weight"], second["weight"] = (first.b0 > 0) / 200, second.weight / second.weight.sum()
    assert mmd(first, second) > 0.05


@pytest.mark.parametrize("names", [["seed"], ["chain_idx", "sample_id"], ["minuslogpost", "chi2"]])
def test_bookkeeping_in_both_files_is_not_scored(names, mmd, rng):
    first, second = two_frames(rng)
    marked = first.assign(**dict.fromkeys(names, 1)), second.assign(**dict.fromkeys(names, 9))
    assert mmd(*marked) == mmd(first, second)


class CrossSection(Task):
    prior = stats.loguniform(1e-50, 1e-30)

    def simulate(self, theta, rng):
        return rng.normal(np.log10(theta))

    def log_likelihood(self, theta, x):
        return stats.norm.logpdf(x, np.log10(theta)).sum(1)


def test_the_low_decades_of_a_log_uniform_prior_stay_apart():
    task, theta = CrossSection(), np.logspace(-49.9, -30.1, 50)[:, None]
    for transform in (task.prior.transform, task.prior.scaling):
        np.testing.assert_allclose(transform.inverse(transform.forward(theta)), theta, rtol=1e-9)
    reference = sb.reference(task, [-46.0])
    decades = np.log10(reference.draws)
    assert (decades.mean(), decades.std()) == pytest.approx((-46, 1), abs=0.05)
    assert reference.log_evidence == pytest.approx(np.log(1 / 20), abs=0.02)


class Ordered(Task):
    prior = Marginals([stats.uniform(), stats.uniform()], allowed=lambda t: t[:, 0] < t[:, 1])

    def simulate(self, theta, rng):
        assert (theta[:, 0] < theta[:, 1]).all()
        return rng.normal(theta)


def test_a_forbidden_parameter_is_a_failed_simulation(rng):
    problem = Problem(task := Ordered(), Simulations.from_prior(task, 10, rng), rng)
    x = problem.simulate(np.array([[0.8, 0.2], [0.2, 0.8]]))
    assert np.isfinite(x).tolist() == [[False, False], [True, True]]
    assert np.isnan(problem.simulate(np.array([[0.8, 0.2]]))).all()
    assert problem.num_simulations == 3


class Noisy(Task):
    prior = priors.normal(np.zeros(3), np.eye(3))

    def __init__(self, assumed_sd, constant=0.0):
        self.assumed_sd, self.constant = assumed_sd, constant

    def simulate(self, theta, rng):
        return rng.normal(theta, 0.25)

    def log_likelihood(self, theta, x):
        return stats.norm.logpdf(x, theta, self.assumed_sd).sum(1) + self.constant * x.sum(1)


@pytest.mark.parametrize(("assumed_sd", "fit"), [(0.25**2, "badly"), (0.25**0.5, "well")])
def test_a_likelihood_that_is_not_the_simulators_gets_no_reference(assumed_sd, fit):
    with pytest.raises(InferenceError, match=f"contradicts its simulator.*too {fit}"):
        sb.reference(Noisy(assumed_sd), np.zeros(3))


@pytest.mark.parametrize("task", [Noisy(0.25), Noisy(0.25, constant=7), Noisy(0.24)])
def test_a_sound_or_nearly_sound_likelihood_passes(task):
    assert check_likelihood(task) is None


class Counts(Task):
    prior = priors.uniform([2], [9])

    def simulate(self, theta, rng):
        return rng.poisson(theta, (len(theta), 5))

    def log_likelihood(self, theta, x):
        return stats.poisson.logpmf(x, theta).sum(1)


class NoFactorial(Counts):
    def log_likelihood(self, theta, x):
        return (x * np.log(theta) - theta).sum(1)


class NoConstant(Noisy):
    def log_likelihood(self, theta, x):
        return -0.5 * (((x - theta) / self.assumed_sd) ** 2).sum(1)


class Waits(Task):
    """Its likelihood is right for the data that it simulates, and grows without end below 0."""

    prior = priors.uniform([2], [9])

    def simulate(self, theta, rng):
        return rng.exponential(1 / theta, (len(theta), 3))

    def log_likelihood(self, theta, x):
        return (np.log(theta) - theta * x).sum(1)


@pytest.mark.parametrize(("task", "side"), [(NoFactorial(), "high"), (NoConstant(0.25), "low")])
def test_a_missing_constant_leaves_draws_but_no_evidence(task, side):
    assert f"too {side}" in why_no_evidence(task)
    reference = sb.reference(task, sb.simulate(task, 1)[1][0])
    assert len(reference.draws) == 10_000 and np.isnan(reference.log_evidence)


@pytest.mark.parametrize("task", [Noisy(0.25), Counts(), Waits(), CrossSection()])
def test_a_normalised_likelihood_keeps_its_evidence(task):
    assert why_no_evidence(task) == ""


def fault_of(draws, log_prob):
    probe = Probe.of(draws, None, priors.normal(np.zeros(20), 100 * np.eye(20)))
    return density_fault([Examination(probe.compare(log_prob), lambda: None)])


def test_a_slow_chain_does_not_fail_its_sound_density(rng):
    noise = rng.normal(size=(11_000, 20)) * np.sqrt(1 - 0.98**2)
    chain = signal.lfilter([1], [1, -0.98], noise, axis=0)[1000:]
    assert fault_of(chain, lambda theta: stats.norm.logpdf(theta).sum(1)) == ""
    assert "not normalised" in fault_of(chain, lambda theta: -0.5 * (theta**2).sum(1))


def test_draws_in_the_order_of_their_modes_are_all_used(rng):
    draws = rng.normal(size=(10_000, 20)) + np.repeat([-1, 1], [4500, 5500])[:, None]

    def without_shares(theta):
        return np.logaddexp(*(stats.norm.logpdf(theta, mean).sum(1) for mean in (-1, 1)))

    assert "not normalised" in fault_of(draws, without_shares)
