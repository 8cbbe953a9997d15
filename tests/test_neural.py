import numpy as np
import pytest
import torch
from torch import distributions, nn

from sbibench.errors import InferenceError
from sbibench.method import Problem, Simulations
from sbibench.neural.density import ConditionalDensity
from sbibench.neural.likelihood import LikelihoodNetwork
from sbibench.neural.networks import zeroed
from sbibench.neural.screening import noise_columns
from sbibench.neural.trainer import train
from sbibench.transforms import BOX
from toy_tasks import Binary, Counts, Distracted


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
        (density._linear(context) + shift)[:, 0], (-log_scale[:, 0]).exp()
    )
    y = torch.randn(50, 1)
    expected = distributions.TransformedDistribution(mixture, affine).log_prob(y[:, 0])
    torch.testing.assert_close(density.log_prob(y, context), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dim", [2, 5, 12])
def test_draws_follow_the_normalised_density(dim, rng):
    density, context = perturbed(ConditionalDensity(dim, 2, 32, 4), 0.03), torch.randn(1, 2)
    density.start_linear(rng.normal(size=(500, dim)).cumsum(1), rng.normal(size=(500, 2)))
    draws = density.sample(context, torch.rand(2, 100_000, dim, dtype=torch.float64))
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


@pytest.mark.parametrize("boxed", [[True, True], [True, False], [False, True]])
def test_a_truncated_density_is_normalised_and_its_draws_follow_it(boxed, rng):
    density = perturbed(ConditionalDensity(2, 1, 32, 4, np.array(boxed)), 0.05)
    context = rng.normal(size=(500, 1))
    density.start_linear(rng.normal(size=(500, 2)).cumsum(1) + context, context)
    context, ends = torch.tensor([[2.5]]), np.where(boxed, BOX, 25)  # the bulk is outside the box
    axes = [(torch.arange(500) - 249.5) / 250 * end for end in ends]
    grid = torch.cartesian_prod(*axes)
    mass = density.log_prob(grid, context).exp() * ends.prod() / 250**2
    assert mass.sum().item() == pytest.approx(1, abs=2e-3)
    draws = density.sample(context, torch.rand(2, 100_000, 2, dtype=torch.float64))
    assert (draws.abs().numpy() <= ends + 1e-6).all()
    torch.testing.assert_close(draws.mean(0), mass @ grid, rtol=0, atol=0.02)
    torch.testing.assert_close(
        draws.T.cov(), grid.T.cov(aweights=mass, correction=0), rtol=0.03, atol=0.02
    )


def test_screening_drops_only_what_says_nothing_about_theta(rng):
    theta, x = Distracted().simulate_from_prior(1000, rng)
    x[:, 2] = np.sin(5 * theta[:, 0]) + 0.3 * x[:, 2]  # hardly correlated with θ
    x[:, 3] *= theta[:, 0]  # informative only through its spread
    assert np.flatnonzero(~noise_columns(theta, x, rng)).tolist() == [0, 1, 2, 3]
    frequency, phase = rng.uniform([0.5, 0], [1.5, 2 * np.pi], (1000, 2)).T[..., None]
    wave = np.hstack([x[:, :2], np.sin(frequency * np.arange(20) + phase)])
    assert not noise_columns(np.hstack([theta, frequency]), wave, rng).any()
    # Each of these is too weak to be noticed alone.
    faint = rng.normal(0.08 * theta, 1, (1000, 200))
    assert not noise_columns(theta, np.hstack([x[:, :2], faint]), rng).any()


@pytest.fixture
def problem(rng):
    return Problem(Counts(), Simulations.from_prior(Counts(), 100, rng), rng)


def test_the_trainer_finds_a_known_minimum(problem):
    line, x = nn.Linear(1, 1), torch.randn(300, 1)
    train(problem, line, lambda x, y: (line(x) - y).square()[:, 0], (x, 0.5 * x - 1))
    assert [line.weight.item(), line.bias.item()] == pytest.approx([0.5, -1], abs=0.02)


def test_divergence_is_an_error(problem):
    line = nn.Linear(1, 1)
    with pytest.raises(InferenceError, match="diverged"):
        train(problem, line, lambda x: line(x)[:, 0] * np.nan, (torch.randn(100, 1),))


def test_a_late_penalty_is_in_the_kept_weights_even_if_it_harms_the_loss(problem):
    line, x = zeroed(nn.Linear(1, 1)), torch.zeros(300, 1)

    def penalty(share_done, x):
        return (line.bias - 1).square().sum() * (share_done >= 0.5)

    train(problem, line, lambda x: line(x)[:, 0].square(), (x,), 1.0, penalty, upset_at=0.5)
    assert line.bias.item() == pytest.approx(0.5, abs=0.05)
