"""Networks for sets of varying size, series and images, against exact answers."""

import itertools

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal, uniform

import sbibench.api as sb
from sbibench.errors import InputError, NotApplicable
from sbibench.io.user_files import read_observation
from sbibench.method import Problem, Simulations
from sbibench.neural.history import History
from sbibench.neural.image import ImageDensity
from sbibench.neural.likelihood import LikelihoodNetwork
from sbibench.neural.summaries import DeepSet
from sbibench.other_priors import ImagePrior, Marginals
from sbibench.task import Data, Task
from toy_tasks import Autoregression, Binary, Counts, Distracted, Picture, Positive, Trials, fitted


def assert_exact(fit, x_o, evidence=True):
    mean, sd, log_evidence = fit.task.answer(x_o)
    draws = sb.sample(fit, x_o, 4000).draws
    assert draws.mean() == pytest.approx(mean, abs=0.35 * sd)
    assert draws.std() == pytest.approx(sd, rel=0.25)
    if evidence:
        assert sb.evidence(fit, x_o).estimate == pytest.approx(log_evidence, abs=0.6)


@pytest.mark.parametrize(
    ("method", "task"),
    [("jana", Autoregression()), ("jana", Picture()), ("nre", Autoregression())],
    ids=["series", "image", "ratio"],
)
def test_structured_data_gives_the_posterior_and_the_evidence(method, task, rng):
    # The MMD term slows the learning of summaries by more than this short training allows.
    settings = {"mmd_weight": 0.0} if method == "jana" else {}
    fit = fitted(method, task, 6000, rng, width=32, effort=0.3, **settings)
    assert_exact(fit, task.x_o, method == "jana")
    if method == "jana":
        theta = np.full((3000, 1), 3.5)
        surrogate, simulated = (
            np.cov(sb.surrogate(fit, theta).T),
            np.cov(task.simulate(theta, rng).T),
        )
        # Independent values would be off by at least 0.5.
        assert np.abs(np.diag(surrogate - simulated, 1).mean()) < 0.2


@pytest.mark.parametrize("method", ["jana", "nre", "fmpe"])
def test_one_network_serves_sets_of_any_size(method, rng):
    fit = fitted(method, Trials(), 4000, rng, width=32, effort=0.4)
    for x_o in (Trials.x_o, Trials.x_o[4:7]):
        assert_exact(fit, x_o, method == "jana")


def test_a_short_set_is_read_but_refused_by_a_method_that_has_not_learned_it(tmp_path, rng):
    (tmp_path / "x.csv").write_text("rt\n0.5\n1.5\n0.7\n")
    x_o = read_observation(tmp_path / "x.csv", Trials())
    with pytest.raises(InputError, match="only sets of 12 points"):
        fitted("rej_abc", Trials(), 200, rng).posterior(x_o, 10, rng)
    with pytest.raises(InputError, match="needs 2 to 12 points"):
        Trials().check_observation(np.ones(13))


def test_a_step_sees_only_its_past_and_sampling_sees_the_same():
    history, z, y = History(2, 12, 3, 16), torch.randn(5, 2), torch.randn(5, 12, 3)
    contexts, seen = history(z, y, slice(None)), []
    history.unroll(z, lambda step, context: seen.append(context) or y[:, step])
    torch.testing.assert_close(torch.stack(seen, 1), contexts)


@pytest.mark.parametrize(("task", "values"), [(Binary(), range(2)), (Counts(), range(60))])
def test_discrete_surrogate_data_follows_the_masses(task, values, rng):
    torch.manual_seed(rng.integers(2**31))
    simulations = Simulations.from_prior(task, 500, rng)
    network = LikelihoodNetwork(
        Problem(task, simulations, rng), simulations.theta, simulations.x, 16
    )
    for weights in network.requires_grad_(False).parameters():
        weights += 0.05 * torch.randn_like(weights)
    x, counts = np.unique(network.simulate(np.ones((40_000, 1)), rng), axis=0, return_counts=True)
    masses = network.log_prob(*network.encode(np.ones((len(x), 1)), x)).exp().numpy()
    assert np.isin(x[counts > 5], values).all()
    assert np.abs(counts / 40_000 - masses).sum() < 0.05


@pytest.mark.parametrize("task", [Positive(), Distracted()], ids=["positive", "noise"])
def test_surrogate_data_is_in_the_tasks_units(task, rng):
    theta, fit = np.full((4000, 1), 2.0), fitted("jana", task, 2000, rng, effort=0.1)
    both = sb.surrogate(fit, theta), task.simulate(theta, rng)
    surrogate, simulated = (np.log(x) if task.data.values == "positive" else x for x in both)
    assert surrogate.mean(0) == pytest.approx(simulated.mean(0), abs=0.2)
    assert surrogate.std(0) == pytest.approx(simulated.std(0), rel=0.15)


def test_images_follow_their_normalised_density(rng):
    torch.manual_seed(rng.integers(2**31))
    context = rng.normal(size=(2000, 2))
    y = rng.normal(size=(2000, 9)).cumsum(1) + context[:, :1]
    density = ImageDensity((3, 3), y, context, 8).requires_grad_(False)
    density.background_sd = 3.0  # so that a Gaussian can stand against it
    density.head[-1].weight += 0.1 * torch.randn_like(density.head[-1].weight)
    context = torch.ones(1, 2)
    draws = density.eval().sample(context, torch.rand(2, 40_000, 1, 9, dtype=torch.float64))
    narrower = multivariate_normal(draws[:, 0].mean(0), 0.6 * draws[:, 0].T.cov())
    ratio = np.exp(narrower.logpdf(draws[:, 0]) - density.log_prob(draws, context)[:, 0].numpy())
    assert ratio.mean() == pytest.approx(1, abs=0.05)


class Denoising(Task):
    """Each pixel's posterior is N(x/2, ½)."""

    prior = ImagePrior((3, 3), lambda size, rng: rng.normal(size=(size, 9)))
    data = Data((3, 3), structure="image")

    def simulate(self, theta, rng):
        return rng.normal(theta, 1)


def test_an_image_as_the_parameter_needs_no_prior_density(rng):
    task, x_o = Denoising(), np.linspace(-1.5, 1.5, 9)
    fit = fitted("npe", task, 6000, rng, width=8, effort=0.2)
    draws = sb.sample(fit, x_o, 4000).draws
    assert draws.mean(0) == pytest.approx(x_o / 2, abs=0.15)
    assert np.cov(draws.T) == pytest.approx(np.eye(9) / 2, abs=0.12)
    for method in ("nle", "npe_sc", "snpe"):
        with pytest.raises(NotApplicable, match="no density"):
            fitted(method, task, 100, rng, x_o)


def test_a_training_subset_is_pooled_as_a_set_of_that_size_is():
    network, points = DeepSet(Data((3, 1), structure="set", min_points=1), 16), torch.randn(3)
    subsets = [list(rows) for size in (1, 2, 3) for rows in itertools.combinations(range(3), size)]
    trained = network(points.expand(200, 3))
    served = torch.cat([network.eval()(points[None, rows]) for rows in subsets])
    distance, nearest = (trained[:, None] - served).norm(dim=2).min(1)
    assert distance.max() < 1e-5
    assert len(nearest.unique()) == len(subsets)


def test_sequential_proposals_keep_to_a_restricted_prior(rng):
    class Ordered(Task):
        prior = Marginals([uniform(0, 1)] * 2, lambda theta: theta[..., 0] < theta[..., 1])

        def simulate(self, theta, rng):
            assert (theta[:, 0] < theta[:, 1]).all()
            return rng.normal(theta, 0.2)

    fit = fitted("snpe", Ordered(), 200, rng, np.array([0.6, 0.5]), num_rounds=2, effort=0.05)
    assert fit.costs["simulations"] == 200
