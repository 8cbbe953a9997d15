"""Ground truths where the sampler alone, or a task's closed form, would be wrong."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import nbinom, norm, ortho_group

from sbibench import priors
from sbibench.arrays import log_normal, stream
from sbibench.checks.task import reference_is_calibrated
from sbibench.diagnostics.predictive import exact_loo
from sbibench.errors import InferenceError, NotApplicable
from sbibench.plugins import load_task
from sbibench.reference import certified_reference, checked_sampler, solve
from sbibench.reference.climbing import climb
from sbibench.sampling.smc import final_particles, sample_posterior
from sbibench.task import Data, Solution, Task
from sbibench.tasks.gaussian_linear import GaussianLinear


class Mirrored(Task):
    """Half of the data sets lie around θ, and half much closer around −θ."""

    def __init__(self, dim=3, sd=0.1):
        self.prior, self.data, self.sd = priors.uniform([-10] * dim, [10] * dim), Data((dim,)), sd
        self.x_o, self.log_evidence = np.full(dim, 3.0), -dim * np.log(20)

    def simulate(self, theta, rng):
        broad = rng.random((len(theta), 1)) < 0.5
        return np.where(broad, self.draw(theta, 1.0, rng), self.draw(-theta, self.sd, rng))

    def log_likelihood(self, theta, x):
        terms = self.log_density(x, theta, 1.0), self.log_density(x, -theta, self.sd)
        return np.logaddexp(*terms) - np.log(2)

    def draw(self, centre, sd, rng):
        return rng.normal(centre, sd)

    def log_density(self, x, centre, sd):
        return log_normal(x, centre, sd).sum(1)


class Boxes(Mirrored):
    """The likelihood is flat or zero, so it has no slope to follow."""

    def draw(self, centre, sd, rng):
        return rng.uniform(centre - sd, centre + sd)

    def log_density(self, x, centre, sd):
        return np.where(np.abs(x - centre) < sd, -np.log(2 * sd), -np.inf).sum(1)


class RareBoxes(Boxes):
    """One simulation in a hundred is narrow, and so little moved by θ that it has half the mass."""

    SLOPE = 99 ** (-1 / 3)

    def __init__(self):
        super().__init__(3, 0.005)
        self.x_o, self.log_evidence = np.full(3, 1.5), self.log_evidence + np.log(2 * 0.99)

    def simulate(self, theta, rng):
        narrow = self.draw(-self.SLOPE * theta, self.sd, rng)
        return np.where(rng.random((len(theta), 1)) < 0.01, narrow, self.draw(theta, 1.0, rng))

    def log_likelihood(self, theta, x):
        narrow = np.log(0.01) + self.log_density(x, -self.SLOPE * theta, self.sd)
        return np.logaddexp(narrow, np.log(0.99) + self.log_density(x, theta, 1.0))


class Counts(Mirrored):
    """Its likelihood is zero between whole numbers."""

    def __init__(self):
        super().__init__(4, 0.05)
        self.data, self.x_o = Data((4,), "counts"), np.full(4, round(1e6 * np.exp(0.3)), float)
        # Over the log of its mean, a negative binomial mass integrates to 1/count.
        self.log_evidence -= np.log(self.x_o / 10).sum()

    def noise(self, centre, sd):
        size = 100 / sd**2
        return nbinom(size, size / (size + 1e6 * np.exp(centre / 10)))

    def draw(self, centre, sd, rng):
        return self.noise(centre, sd).rvs(random_state=rng)

    def log_density(self, x, centre, sd):
        return self.noise(centre, sd).logpmf(x).sum(1)


class Tabled(Mirrored):
    """It has pairs and cannot simulate, so only following them can find the mode."""

    def simulate(self, theta, rng):
        raise NotApplicable("a table")

    def simulate_from_prior(self, num_simulations, rng):
        theta = self.prior.sample(num_simulations, rng)
        return theta, Mirrored.simulate(self, theta, rng)


class Cloud(Task):
    """A set around θ, which is far tighter where θ₁ < 0. The sign of θ₁ does not show."""

    prior, data = priors.uniform([-10] * 3, [10] * 3), Data((8, 3), structure="set", min_points=2)
    x_o = 3 + 0.01 * stream("cloud").standard_normal(4 * 3)

    def moments(self, theta):
        centre = np.column_stack([np.abs(theta[:, 0]), theta[:, 1:]])
        return centre[:, None], np.where(theta[:, :1, None] < 0, 0.01, 1.0)

    def simulate(self, theta, rng):
        return rng.normal(*self.moments(theta), (len(theta), 8, 3))

    def log_likelihood(self, theta, x):
        return log_normal(x.reshape(len(x), -1, 3), *self.moments(theta)).sum((1, 2))

    def log_evidence(self, x):
        points, sd = x.reshape(-1, 3), np.array([0.01, 1.0])
        scatter = norm.logpdf(points[..., None], points.mean(0)[:, None], sd).sum((0, 1))
        return logsumexp(scatter - 3 * norm.logpdf(0, 0, sd / np.sqrt(len(points)))) - np.log(8000)


def narrow_share(solution):
    return (solution.draws.sum(1) < 0).mean()


@pytest.mark.parametrize(
    "task",
    [Mirrored(), Mirrored(2, 0.01), Mirrored(5, 0.3), Tabled(6, 0.01), RareBoxes(), Counts()],
    ids=lambda task: f"{type(task).__name__}-{task.prior.dim}",
)
def test_a_narrow_mode_gets_its_half(task, rng):
    solution, _ = certified_reference(task, task.x_o, rng)
    assert narrow_share(solution) == pytest.approx(0.5, abs=0.025)
    assert solution.log_evidence == pytest.approx(task.log_evidence, abs=0.03)


def test_a_single_run_has_the_narrow_mode_too(rng):
    task = Mirrored(4, 0.02)
    assert narrow_share(sample_posterior(task.likelihood_of(task.x_o), task.prior, 500, rng)) == 0
    solution, _ = solve(task, task.x_o, 500, rng)
    assert narrow_share(solution) == pytest.approx(0.5, abs=0.1)
    assert solution.log_evidence == pytest.approx(task.log_evidence, abs=0.05)


def test_a_smaller_set_whose_mass_is_all_in_the_narrow_mode(rng):
    task, x = Cloud(), Cloud.x_o
    evidence = task.log_evidence(x)
    assert solve(task, x, 100, rng)[0].log_evidence == pytest.approx(evidence, abs=0.05)
    left_out = [evidence - task.log_evidence(np.delete(x.reshape(4, 3), k, 0)) for k in range(4)]
    assert exact_loo(task, x, rng) == pytest.approx(left_out, abs=0.15)


@pytest.mark.slow
def test_the_contract_passes_a_task_with_a_hidden_mode(rng):
    reference_is_calibrated(Mirrored(3, 0.02), rng, 60)


def test_draws_that_lack_a_found_mode_are_refused(monkeypatch, rng):
    def unguided(log_likelihood, prior, num_draws, rng, num_particles, effort, guide=None):
        return final_particles(log_likelihood, prior, num_draws, rng, 500)

    monkeypatch.setattr(checked_sampler, "final_particles", unguided)
    task = Mirrored(4, 0.01)
    for make in (certified_reference, lambda *given: solve(*given[:2], 100, rng)):
        with pytest.raises(InferenceError, match="of the mass in one mode"):
            make(task, task.x_o, rng)


def test_without_hidden_modes_the_draws_are_the_samplers_own():
    task = load_task("bump_hunt")
    x_o = task.successful_pairs(1, stream("bump"))[1][0]
    plain = sample_posterior(task.likelihood_of(x_o), task.prior, 100, stream(0), 1500)
    assert np.array_equal(solve(task, x_o, 100, stream(0))[0].draws, plain.draws)


@settings(max_examples=25)
@given(dim=st.integers(2, 6), log_width=st.floats(-5, -1.5), seed=st.integers(0, 1000))
def test_climbing_finds_a_gaussians_centre_and_covariance(dim, log_width, seed):
    rng = stream(seed)
    root = ortho_group.rvs(dim, random_state=rng) * 10 ** (log_width - rng.random(dim))
    centre, whitening = rng.standard_normal(dim), np.linalg.inv(root)

    def heights(points, walkers):
        return -0.5 * (((points - centre) @ whitening.T) ** 2).sum(2)

    peaks = climb(heights, centre + 20 * rng.standard_normal((3, dim)) @ root.T, 12)
    assert np.abs((peaks.z - centre) @ whitening.T).max() < 0.05
    assert np.linalg.svdvals(whitening @ peaks.frames) == pytest.approx(1, abs=0.02)


class Mistaken(GaussianLinear):
    def __init__(self, mistake):
        super().__init__(3)
        self.mistake = mistake

    def closed_form(self, x_o, num_draws, rng):
        exact = super().closed_form(x_o, num_draws, rng)
        return Solution(*self.mistake(exact.draws, exact.log_evidence, x_o / 2))


class HalfSolved(Mirrored):
    def closed_form(self, x_o, num_draws, rng):
        draws = rng.normal(x_o, 1, (num_draws, len(x_o)))
        return Solution(draws, self.log_evidence - np.log(2))


MISTAKES = {
    "shifted": lambda draws, evidence, mean: (draws + 0.05, evidence),
    "too wide": lambda draws, evidence, mean: (mean + 1.15 * (draws - mean), evidence),
    "evidence": lambda draws, evidence, mean: (draws, evidence + 0.1),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_wrong_closed_form_is_refused(mistake, rng):
    task, x_o = Mistaken(MISTAKES[mistake]), np.array([0.3, -0.2, 0.1])
    with pytest.raises(InferenceError, match="closed form contradicts"):
        certified_reference(task, x_o, rng)
    with pytest.raises(InferenceError, match="closed form contradicts"):
        solve(task, x_o, 10, rng)


def test_a_closed_form_that_lacks_a_mode_is_refused(rng):
    task = HalfSolved(3, 0.01)
    with pytest.raises(InferenceError, match=r"closed form .* of the mass in one mode"):
        certified_reference(task, task.x_o, rng)
