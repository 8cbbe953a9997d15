import numpy as np
import pytest
from scipy.stats import norm

from sbibench import priors
from sbibench.arrays import distinct_share, log_normal
from sbibench.errors import InferenceError, InputError
from sbibench.plugins import load_task
from sbibench.reference import certified_reference
from sbibench.sampling.mixture import fit_mixture
from sbibench.sampling.smc import sample_posterior
from sbibench.task import Solution
from sbibench.tasks.gaussian_linear import GaussianLinear


def test_slcp_has_four_modes_of_equal_weight(rng):
    task = load_task("slcp")
    x_o = task.simulate(np.array([[0.7, -2.9, -1.0, -0.9, 0.6]]), rng)[0]
    draws = sample_posterior(task.likelihood_of(x_o), task.prior, 10_000, rng).draws
    shares = np.bincount(2 * (draws[:, 2] > 0) + (draws[:, 3] > 0)) / len(draws)
    assert shares == pytest.approx([0.25] * 4, abs=0.025)
    assert distinct_share(draws) > 0.97


def test_unequal_modes_and_a_tiny_evidence(rng):
    def log_likelihood(theta):
        narrow = np.log(0.2) + log_normal(theta, -4.0, 0.1).sum(1)
        return np.logaddexp(narrow, np.log(0.8) + log_normal(theta, 4.0, 0.5).sum(1)) - 2000

    solution = sample_posterior(log_likelihood, priors.uniform([-10] * 2, [10] * 2), 10_000, rng)
    assert (solution.draws[:, 0] < 0).mean() == pytest.approx(0.2, abs=0.02)
    assert (solution.draws[:200, 0] < 0).mean() == pytest.approx(0.2, abs=0.1)  # in no order
    assert solution.log_evidence == pytest.approx(-2000 - np.log(400), abs=0.03)


def test_a_nan_likelihood_is_an_error(rng):
    with pytest.raises(InferenceError, match="NaN"):
        sample_posterior(lambda theta: theta[:, 0] * np.nan, priors.uniform([0], [1]), 100, rng)


def test_the_mixture_draws_from_its_own_density(rng):
    points = np.concatenate([rng.normal(-3, 0.2, 300), rng.normal(2, 1, 700)])[:, None]
    mixture = fit_mixture(points, np.ones(1000), 4, 5.0, rng)
    grid = np.linspace(-100, 100, 40_001)
    cdf = np.exp(mixture.log_prob(grid[:, None])).cumsum() * 0.005
    assert (
        np.abs(np.sort(mixture.sample(20_000, rng)[:, 0]).searchsorted(grid) / 20_000 - cdf).max()
        < 0.02
    )


@pytest.mark.parametrize("x_1", [0.3, 0.38])
def test_two_moons_beyond_the_fold_matches_a_grid(x_1, rng):
    task, x_o = load_task("two_moons"), np.array([x_1, 0.0])
    axis = np.linspace(-0.25, 0.25, 1000)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    joint = np.exp(task.log_joint(grid, x_o))
    solution, _ = certified_reference(task, x_o, rng)
    assert solution.log_evidence == pytest.approx(np.log(joint.mean() * 0.25), abs=0.05)
    folded = np.average(np.abs(grid.sum(1)), weights=joint)
    assert np.abs(solution.draws.sum(1)).mean() == pytest.approx(folded, rel=0.05)


def test_an_observation_beyond_the_priors_edge(rng):
    task = load_task("gaussian_linear_uniform", dim=1)
    solution, _ = certified_reference(task, np.array([4.0]), rng)
    assert solution.draws.max() <= 1
    assert solution.log_evidence == pytest.approx(norm.logcdf(-3 / np.sqrt(0.1)) - np.log(2))


class Unreliable(GaussianLinear):
    """Its first runs have a fault that alternates in sign."""

    def __init__(self, fault, num_faulty):
        super().__init__(2)
        self.fault, self.num_faulty = fault, num_faulty

    def closed_form(self, x_o, num_draws, rng):
        self.num_faulty -= 1
        exact = super().closed_form(x_o, num_draws, rng)
        return self.fault(exact, self.num_faulty % 2) if self.num_faulty >= 0 else exact


FAULTS = {
    "differ in distribution": lambda run, odd: Solution(run.draws + 0.05 * odd, run.log_evidence),
    "evidences differ": lambda run, odd: Solution(run.draws, run.log_evidence - 0.2 * odd),
    "are distinct": lambda run, odd: Solution(run.draws[:2500].repeat(2, 0), run.log_evidence),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_failed_certificate_is_retried_then_refused(message, rng):
    _, certificate = certified_reference(Unreliable(FAULTS[message], 2), np.zeros(2), rng)
    assert certificate.effort == 3
    with pytest.raises(InferenceError, match=message):
        certified_reference(Unreliable(FAULTS[message], 6), np.zeros(2), rng)


@pytest.mark.parametrize(
    ("name", "x_o", "message"),
    [
        ("two_moons", [-5, 0], "impossible"),
        ("two_moons", [5, 5], "impossible"),
        ("gaussian_mixture", [500, 0], "impossible"),
        ("sir", [0, 2000] + [0] * 8, "impossible"),
        ("sir", [0, 1.5] + [0] * 8, "a count"),
        ("bernoulli_glm", [3] + [50] * 9, "impossible"),
        ("bernoulli_glm_raw", [2] * 100, "0 or 1"),
        ("lotka_volterra", [0] * 20, "positive"),
        ("two_moons", [0, np.nan], "finite"),
        ("two_moons", [0, 0, 0], "has 3 values; the task needs 2"),
    ],
)
def test_bad_observations_are_refused(name, x_o, message, rng):
    with pytest.raises(InputError, match=message):
        certified_reference(load_task(name), np.array(x_o, float), rng)
