import numpy as np
import pytest
import torch
from torch import distributions, nn

from sbibench.errors import InferenceError
from sbibench.method import Problem, Simulations
from sbibench.neural.density import ConditionalDensity
from sbibench.neural.likelihood import LikelihoodNetwork
from sbibench.neural.trainer import train
from toy_tasks import Binary, Counts


def perturbed(network, size=0.08):
    """Far from the plain Gaussian that a new network starts as."""
    for parameter in network.parameters():
        parameter.data += size * torch.randn_like(parameter)
    return network.requires_grad_(False)


@pytest.fixture(autouse=True)
def seed_torch(rng):
    torch.manual_seed(rng.integers(2**31))


def test_the_density_is_torchs_mixture_under_its_affine_map():
    density, context = perturbed(ConditionalDensity(1, 3, 16, 4), 0.2), torch.randn(50, 3)
    features = density.trunk(context)
    shift, log_scale, _ = density._affine(features)
    log_weight, mean, log_precision = density._mixture(torch.zeros(50, 1), features)
    mixture = distributions.MixtureSameFamily(
        distributions.Categorical(logits=log_weight[..., 0]),
        distributions.Normal(mean[..., 0], (-log_precision[..., 0]).exp()),
    )
    affine = distributions.AffineTransform(
        (density.regression(context) + shift)[:, 0], (-log_scale[:, 0]).exp()
    )
    y = torch.randn(50, 1)
    expected = distributions.TransformedDistribution(mixture, affine).log_prob(y[:, 0])
    torch.testing.assert_close(density.log_prob(y, context), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dim", [2, 5, 12])
def test_draws_follow_the_normalised_density(dim, rng):
    density, context = perturbed(ConditionalDensity(dim, 2, 32, 4), 0.03), torch.randn(1, 2)
    density.start_linear(rng.normal(size=(500, dim)).cumsum(1), rng.normal(size=(500, 2)))
    draws = density.sample(context, torch.rand(100_000, dim), torch.randn(100_000, dim))
    # Under any normalised q that the draws follow, another density's ratio to q averages 1.
    narrower = distributions.MultivariateNormal(draws.mean(0), 0.7 * draws.T.cov())
    ratio = (narrower.log_prob(draws) - density.log_prob(draws, context)).exp()
    assert ratio.mean().item() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("task", "values"), [(Binary(), range(2)), (Counts(), range(300))])
def test_discrete_masses_sum_to_one(task, values, rng):
    simulations = Simulations.from_prior(task, 500, rng)
    network = LikelihoodNetwork(
        Problem(task, simulations, rng), simulations.theta, simulations.x, 16
    )
    x = np.stack(np.meshgrid(*[values] * task.data.dim), axis=-1).reshape(-1, task.data.dim)
    log_mass = perturbed(network, 0.03).log_prob(
        *network.encode(np.ones((len(x), 1)), x.astype(float))
    )
    assert log_mass.exp().sum().item() == pytest.approx(1, abs=2e-3)


def test_the_trainer_finds_a_known_minimum(rng):
    line, x = nn.Linear(1, 1), torch.randn(300, 1)
    train(line, lambda x, y: (line(x) - y).square()[:, 0], (x, 0.5 * x - 1), rng)
    assert [line.weight.item(), line.bias.item()] == pytest.approx([0.5, -1], abs=0.02)


def test_divergence_is_an_error(rng):
    line = nn.Linear(1, 1)
    with pytest.raises(InferenceError, match="diverged"):
        train(line, lambda x: line(x)[:, 0] * np.nan, (torch.randn(100, 1),), rng)
