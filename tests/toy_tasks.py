"""Small tasks with known answers."""

import numpy as np
import torch
from scipy.stats import cauchy, multivariate_normal, norm, poisson

from sbibench import priors
from sbibench.arrays import log_normal
from sbibench.harness import fit_method
from sbibench.method import Simulations
from sbibench.task import Data, Task


def fitted(method, task, budget, rng, x_o=None, **settings):
    return fit_method(method, task, Simulations.from_prior(task, budget, rng), rng, x_o, **settings)


class Conjugate(Task):
    """Gaussian prior and noise, in units so uneven that a dropped Jacobian would show."""

    MEAN, SD, GAIN = np.array([500.0, 0.0]), np.array([100.0, 0.001]), np.array([0.001, 1e7])
    prior = priors.normal(MEAN, np.diag(SD**2))
    data = Data((2,))
    x_o = GAIN * (MEAN + SD * [0.8, -0.5])
    posterior_mean, posterior_sd = MEAN + 0.8 * SD * [0.8, -0.5], SD * np.sqrt(0.2)
    log_evidence = log_normal(x_o, GAIN * MEAN, GAIN * SD * np.sqrt(1.25)).sum()

    def simulate(self, theta, rng):
        return self.GAIN * rng.normal(theta, self.SD / 2)

    def log_likelihood(self, theta, x):
        return log_normal(x, self.GAIN * theta, self.GAIN * self.SD / 2).sum(1)


class OneParameter(Task):
    """Its subclasses get their answers by quadrature."""

    prior = priors.uniform([0.0], [4.0])
    data = Data((1,))

    def answer(self, x_o):
        """The posterior's mean and sd, and the log evidence."""
        grid = (np.arange(4000) + 0.5) / 1000
        joint = np.exp(self.log_joint(grid[:, None], x_o))
        mean = np.average(grid, weights=joint)
        return (
            mean,
            np.average((grid - mean) ** 2, weights=joint) ** 0.5,
            np.log(joint.sum() / 1000),
        )


class Failing(OneParameter):
    """Nine in ten simulations fail above θ = 2."""

    x_o = np.array([2.0])

    def simulate(self, theta, rng):
        return np.where((theta > 2) & (rng.random(theta.shape) < 0.9), np.nan, rng.normal(theta, 1))

    def log_likelihood(self, theta, x):
        return (norm.logpdf(x, theta) + np.where(theta > 2, np.log(0.1), 0))[:, 0]


class Counts(OneParameter):
    data, x_o = Data((2,), "counts"), np.array([0.0, 7.0])

    def simulate(self, theta, rng):
        return rng.poisson(theta * [0.5, 4])

    def log_likelihood(self, theta, x):
        return poisson.logpmf(x, theta * [0.5, 4]).sum(1)


class Binary(OneParameter):
    data, x_o = Data((4,), "binary"), np.array([1.0, 0.0, 1.0, 1.0])

    def simulate(self, theta, rng):
        return rng.random((len(theta), 4)) < 0.1 + theta / 5

    def log_likelihood(self, theta, x):
        return np.log(np.where(x == 1, 0.1 + theta / 5, 0.9 - theta / 5)).sum(1)


class Positive(OneParameter):
    data, x_o = Data((1,), "positive"), np.array([400.0])

    def simulate(self, theta, rng):
        return np.exp(rng.normal(3 * theta, 1))

    def log_likelihood(self, theta, x):
        return (norm.logpdf(np.log(x), 3 * theta) - np.log(x))[:, 0]


class Decades(Positive):
    """Declared as real, so nothing says that it needs a logarithm."""

    data = Data((1,))


class Points(OneParameter):
    data, x_o = Data((5, 1), structure="set"), np.array([10.0, 25.0, 5.0, 18.0, 20.0])

    def simulate(self, theta, rng):
        return 10 * rng.normal(theta, 1, (len(theta), 5))

    def log_likelihood(self, theta, x):
        return norm.logpdf(x, 10 * theta, 10).sum(1)


class ConstantColumn(OneParameter):
    data, x_o = Data((2,)), np.array([1.5, 7.0])

    def simulate(self, theta, rng):
        return np.hstack([rng.normal(theta, 0.5), np.full_like(theta, 7)])

    def log_likelihood(self, theta, x):
        return norm.logpdf(x[:, 0], theta[:, 0], 0.5)


class CauchyNoise(OneParameter):
    data, x_o = Data((3,)), np.array([1.2e-9, 0.9e-9, 40e-9])

    def simulate(self, theta, rng):
        return 1e-9 * (theta + 0.3 * rng.standard_cauchy((len(theta), 3)))

    def log_likelihood(self, theta, x):
        return cauchy.logpdf(x, 1e-9 * theta, 0.3e-9).sum(1)


class CauchyPrior(OneParameter):
    """The posterior lies within the quadrature's grid."""

    prior, x_o = priors.Prior(torch.distributions.Cauchy(torch.ones(1), 1.0)), np.array([2.0])

    def simulate(self, theta, rng):
        return rng.normal(theta, 0.4)

    def log_likelihood(self, theta, x):
        return norm.logpdf(x, theta, 0.4)[:, 0]


class Distracted(OneParameter):
    """The first column is noise, but the same noise as in the second. The last 20 are idle."""

    data, x_o = Data((22,)), np.array([1.0, 3.0, *np.linspace(-1.5, 1.5, 20)])

    def simulate(self, theta, rng):
        x = rng.standard_normal((len(theta), 22))
        x[:, 1] = theta[:, 0] + x[:, 0] + 0.3 * x[:, 1]
        return x

    def log_likelihood(self, theta, x):
        noise = norm.logpdf(np.delete(x, 1, axis=1)).sum(1)
        return norm.logpdf(x[:, 1], theta[:, 0] + x[:, 0], 0.3) + noise


class Trials(OneParameter):
    """A set that may be far smaller than the simulated ones."""

    data, x_o = Data((12, 1), structure="set", min_points=2), np.linspace(0.5, 3, 12)

    def simulate(self, theta, rng):
        return rng.normal(theta, 1, (len(theta), 12))

    def simulate_misspecified(self, theta, severity, rng):
        return rng.normal(theta, 1 + 2 * severity, (len(theta), 12))

    def log_likelihood(self, theta, x):
        return log_normal(x, theta, 1.0).sum(1)


class Autoregression(OneParameter):
    """θ shows only in how each step follows from the last."""

    data, x_o = Data((20, 1), structure="series"), 1.5 * np.sin(np.arange(20) / 1.2)

    def simulate(self, theta, rng):
        x = rng.standard_normal((len(theta), 20))
        for step in range(1, 20):
            x[:, step] += (theta[:, 0] - 2) / 2.5 * x[:, step - 1]
        return x

    def log_likelihood(self, theta, x):
        return log_normal(x, (theta - 2) / 2.5 * np.pad(x, [(0, 0), (1, 0)])[:, :-1], 1.0).sum(1)


class Picture(OneParameter):
    """A spot of the brightness θ, under noise that all pixels share in part."""

    SPOT = np.exp(-((np.arange(5) - 2.0)[:, None] ** 2 + (np.arange(4) - 1) ** 2) / 2).ravel()
    NOISE = multivariate_normal(np.zeros(20), 0.5 * np.eye(20) + 0.5)
    data, x_o = Data((5, 4), structure="image"), 2 * SPOT + 0.7 * np.cos(np.arange(20))

    def simulate(self, theta, rng):
        return theta * self.SPOT + self.NOISE.rvs(len(theta), rng)

    def log_likelihood(self, theta, x):
        return np.atleast_1d(self.NOISE.logpdf(x - theta * self.SPOT))
