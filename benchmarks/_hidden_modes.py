"""Generated tasks whose posterior hides narrow modes, with answers that need no search.

The simulator picks a branch, maps θ by that branch's invertible map, and adds that branch's noise.
Each branch gives one mode, whose mass follows from importance sampling through the inverse map.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats
from scipy.special import logsumexp, softmax

from sbibench import priors
from sbibench.arrays import log_mean_exp, log_normal
from sbibench.task import Data, Task

SHAPES = "mirrored", "rotated", "anisotropic", "bent", "inside", "several", "rare", "by region"
NOISES = "normal", "student", "laplace", "box", "counts", "set", "positive", "extra outputs"
NUM_POINTS, POINT_SD, NUM_EXTRA = 8, 0.004, 2


@dataclass(frozen=True)
class Branch:
    centre: np.ndarray  # the θ that maps to 0
    matrix: np.ndarray
    bend: float
    sd: np.ndarray

    def forward(self, theta):
        v = (theta - self.centre) @ self.matrix.T
        v[:, 1:] += self.bend * np.sin(v[:, :-1] / 2)
        return v

    def inverse(self, v):
        v = v.copy()
        for k in range(1, v.shape[1]):
            v[:, k] -= self.bend * np.sin(v[:, k - 1] / 2)
        return self.centre + v @ np.linalg.inv(self.matrix).T


class Noise:
    """Added to the map's output v. The observation is what v = 0 typically gives."""

    def __init__(self, dim, branches, rng, unit=None):
        self.unit, self.data, self.x_o = unit or stats.norm(), Data((dim,)), np.zeros(dim)

    def draw(self, v, sd, rng):
        return v + sd * self.unit.rvs(v.shape, rng)

    def log_density(self, x, v, sd):
        return (self.unit.logpdf((x - v) / sd) - np.log(sd)).sum(1)


class Positive(Noise):
    def __init__(self, dim, branches, rng):
        self.data, self.x_o = Data((dim,), "positive"), np.ones(dim)

    def draw(self, v, sd, rng):
        return np.exp(rng.normal(v, sd))

    def log_density(self, x, v, sd):
        return (log_normal(np.log(x), v, sd) - np.log(x)).sum(1)


class Box(Noise):
    def draw(self, v, sd, rng):
        return rng.uniform(v - 1.7 * sd, v + 1.7 * sd)

    def log_density(self, x, v, sd):
        return np.where((np.abs(x - v) <= 1.7 * sd).all(1), -np.log(3.4 * sd).sum(), -np.inf)


class Counts(Noise):
    """Negative binomial, with no mass between whole numbers."""

    def __init__(self, dim, branches, rng):
        self.level = round(400 / min(branch.sd.min() for branch in branches) ** 2)
        self.data, self.x_o = Data((dim,), "counts"), np.full(dim, float(self.level))

    def _parameters(self, v, sd):
        size = 100 / sd**2
        return size, size / (size + self.level * np.exp((v / 10).clip(-12, 12)))

    def draw(self, v, sd, rng):
        return rng.negative_binomial(*self._parameters(v, sd))

    def log_density(self, x, v, sd):
        return stats.nbinom.logpmf(x, *self._parameters(v, sd)).sum(1)


class Points(Noise):
    """A tight cloud around one noisy centre. The observation has fewer points than simulations."""

    def __init__(self, dim, branches, rng):
        self.data = Data((NUM_POINTS, dim), structure="set", min_points=2)
        self.x_o = rng.normal(0, POINT_SD, dim * rng.integers(2, NUM_POINTS))

    def draw(self, v, sd, rng):
        points = rng.normal(rng.normal(v, sd)[:, None], POINT_SD, (len(v), *self.data.shape))
        return points.reshape(len(v), -1)

    def log_density(self, x, v, sd):
        points = x.reshape(len(x), -1, v.shape[1])
        mean, error = points.mean(1), POINT_SD / np.sqrt(points.shape[1])
        scatter = log_normal(points, mean[:, None], POINT_SD).sum(1) - log_normal(0, 0, error)
        return (scatter + log_normal(mean, v, np.hypot(sd, error))).sum(1)


class ExtraOutputs(Noise):
    """More outputs than parameters, so the narrow branches' data lie near curved surfaces."""

    def __init__(self, dim, branches, rng):
        self.mixing, self.data = rng.normal(0, 0.5 / dim**0.5, (dim, NUM_EXTRA)), Data((dim + 2,))
        # So far off the surface that a narrow branch fits no better than the broad one.
        self.narrow_sd = sd = branches[1].sd.mean()
        self.x_o = np.append(np.zeros(dim), [sd * np.sqrt(-2 * np.log(sd))] * NUM_EXTRA)

    def _extended(self, v, sd):
        outputs = np.hstack([v, 1 - np.cos(v @ self.mixing)])
        return outputs, np.append(sd, [1.0 if (sd == 1).all() else self.narrow_sd] * NUM_EXTRA)

    def draw(self, v, sd, rng):
        return rng.normal(*self._extended(v, sd))

    def log_density(self, x, v, sd):
        return log_normal(x, *self._extended(v, sd)).sum(1)


def _noise(name, dim, branches, rng):
    units = {"student": stats.t(4), "laplace": stats.laplace()}
    kinds = {"box": Box, "counts": Counts, "set": Points, "positive": Positive}
    kinds["extra outputs"] = ExtraOutputs
    if name in kinds:
        return kinds[name](dim, branches, rng)
    return Noise(dim, branches, rng, units.get(name))


def _branches(shape, dim, ratio, rng):
    def branch(width):
        plain = shape == "mirrored"
        matrix = np.eye(dim) if plain else stats.ortho_group.rvs(dim, random_state=rng)
        bend = rng.uniform(0.5, 2) * (shape == "bent")
        return Branch(rng.uniform(-6, 6, dim), matrix, bend, np.full(dim, width))

    broad, narrow = branch(1.0), branch(1 / ratio)
    if shape == "mirrored":
        narrow = replace(narrow, centre=-broad.centre, matrix=-broad.matrix)
    elif shape == "anisotropic":
        narrow = replace(narrow, sd=1 / np.append(ratio, _ratios(dim - 1, rng)))
    elif shape == "inside":
        narrow = replace(narrow, centre=broad.centre + rng.normal(0, 1, dim))
    elif shape == "several":
        return [broad, narrow, *(branch(1 / r) for r in _ratios(rng.integers(1, 3), rng))]
    elif shape == "rare":  # a flatter map, so that a tenth of the simulations give the same mass
        flatness = 0.1 ** (1 / dim)
        narrow = replace(narrow, matrix=flatness * narrow.matrix, sd=flatness * narrow.sd)
    elif shape == "by region":
        broad.centre[0], narrow.centre[0] = rng.uniform(3, 6), -rng.uniform(1, 6)
    return [broad, narrow]


def _ratios(size, rng):
    return np.exp(rng.uniform(np.log(3), np.log(100), size))


class HiddenModes(Task):
    """Branch 0 is the broad one. `masses` and `log_evidence` are the answers for `x_o`."""

    def __init__(self, shape, noise, dim, ratio, hidden_mass, normal_prior, rng):
        self.prior = (
            priors.normal(np.zeros(dim), 25 * np.eye(dim))
            if normal_prior
            else priors.uniform([-10] * dim, [10] * dim)
        )
        self.branches, self.by_region = _branches(shape, dim, ratio, rng), shape == "by region"
        self.noise = _noise(noise, dim, self.branches, rng)
        self.data, self.x_o = self.noise.data, self.noise.x_o
        hidden = rng.dirichlet(np.full(len(self.branches) - 1, 5))
        self.masses = np.append(1 - hidden_mass, hidden_mass * hidden)
        self.chances = np.ones(len(self.branches))
        log_evidences = np.array([self._log_evidence(k, rng) for k in range(len(self.branches))])
        if self.by_region:
            self.masses = softmax(log_evidences)
        else:
            self.chances = softmax(np.log(self.masses) - log_evidences)
        self.log_evidence = logsumexp(log_evidences, b=self.chances)

    def _chances(self, theta):
        if self.by_region:
            return np.column_stack([theta[:, 0] >= 0, theta[:, 0] < 0]).astype(float)
        return np.tile(self.chances, (len(theta), 1))

    def simulate(self, theta, rng):
        chosen = (rng.random((len(theta), 1)) > self._chances(theta).cumsum(1)[:, :-1]).sum(1)
        x = np.stack([self.noise.draw(b.forward(theta), b.sd, rng) for b in self.branches])
        return x[chosen, np.arange(len(theta))]

    def log_terms(self, theta, x):
        """(n, branches)."""
        terms = [self.noise.log_density(x, b.forward(theta), b.sd) for b in self.branches]
        with np.errstate(divide="ignore"):
            return np.column_stack(terms) + np.log(self._chances(theta))

    def log_likelihood(self, theta, x):
        return np.logaddexp.reduce(self.log_terms(theta, x), axis=1)

    def shares(self, draws):
        """Each branch's posterior mass, as these draws have it."""
        return softmax(self.log_terms(draws, self.x_o[None]), axis=1).mean(0)

    def _log_evidence(self, k, rng, size=100_000):
        branch, wide = self.branches[k], stats.t(4)
        units = wide.rvs((size, self.prior.dim), rng)
        theta = branch.inverse(branch.sd * units)
        log_proposal = (wide.logpdf(units) - np.log(branch.sd)).sum(1)
        log_proposal += np.linalg.slogdet(branch.matrix)[1]
        log_term = self.noise.log_density(self.x_o[None], branch.sd * units, branch.sd)
        possible = self._chances(theta)[:, k] > 0
        log_weights = self.prior.log_prob(theta) + log_term - log_proposal
        return log_mean_exp(np.where(possible, log_weights, -np.inf))


def generated(number, rng):
    """The description and the task. The numbers go through all shapes with all noises."""
    shape, noise = SHAPES[number % len(SHAPES)], NOISES[number // len(SHAPES) % len(NOISES)]
    while True:
        dim, ratio, mass = int(rng.integers(2, 7)), _ratios(1, rng)[0], rng.uniform(0.15, 0.5)
        task = HiddenModes(shape, noise, dim, ratio, mass, rng.random() < 0.5, rng)
        if 0.15 <= 1 - task.masses[0] <= 0.5:
            return {"shape": shape, "noise": noise, "dim": dim, "ratio": round(ratio)}, task
