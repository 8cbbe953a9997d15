"""A histogram likelihood of a low-dimensional summary (Diggle and Gratton 1984).

As in particle physics, parameters and summaries are cut into bins, here of equal share. The
likelihood at θ is the share of the simulations in θ's bin whose summary falls in the observed bin.
Averaging over shifted grids makes that a kernel estimate (Scott 1985); `num_shifts=1` is the plain
histogram. A learned summary is the regression of θ on x (Fearnhead and Prangle 2012).
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from sbibench.arrays import Array, succeeded
from sbibench.errors import choose
from sbibench.method import Infer, LogDensity, Problem, drop_failed, method
from sbibench.neural.networks import as_tensor, evaluate
from sbibench.neural.screening import DataInput
from sbibench.neural.summaries import summary_network
from sbibench.neural.trainer import train
from sbibench.sampling.likelihood_posterior import find_sampler, infer_from_ratio

BIN_COUNTS = (2, 3, 5, 8, 13, 21, 34, 55)  # per axis; the leave-one-out likelihood picks
PSEUDO_COUNT = 0.5  # per bin of θ, spread like all summaries together


@method(amortized=True, saves=True)
def fit(
    problem: Problem,
    *,
    summary: str = "auto",
    num_shifts: int = 16,
    sampler: str = "smc",
    width: int = 64,
    effort: float = 1.0,
) -> Infer:
    """`summary` is `given` (the data itself), `learned`, or `auto`: whichever is shorter."""
    problem.prior.require_density()
    sample, summary = (
        find_sampler(sampler),
        choose("summary", summary, ["auto", "given", "learned"]),
    )
    theta, x = problem.simulate_from_prior(problem.budget)
    success, successful = succeeded(x), drop_failed(theta, x)
    given = summary == "given" or (summary == "auto" and x.shape[1] <= max(2, theta.shape[1]))
    summarise = (lambda x: x) if given else _regression(problem, *successful, width, effort)
    summaries = summarise(x[success])

    def ratio(joint: Array, of_theta: Array, of_summary: Array) -> Array:
        """p(s | θ)/p(s), from counts (num_shifts, n)."""
        share = of_summary.clip(1) / len(theta)
        return ((joint / share + PSEUDO_COUNT) / (of_theta + PSEUDO_COUNT)).mean(0)

    def left_out_likelihood(grids: tuple[Grids, ...]) -> float:
        bins = grids[0].bins[:, success] * len(theta) + grids[1].bins
        joint = np.array([_multiplicities(row) for row in bins])
        counts = joint, grids[0].company[:, success], grids[1].company
        return np.log(ratio(*(count - 1 for count in counts))).mean()

    candidates = (
        [Grids(values, count, num_shifts, problem) for count in BIN_COUNTS]
        for values in (theta, summaries)
    )
    theta_grids, summary_grids = max(product(*candidates), key=left_out_likelihood)

    def log_ratio(x_o: Array) -> LogDensity:
        alike = summary_grids.bins == summary_grids.find(summarise(x_o[None]))  # (num_shifts, n)
        joint = theta_grids.count(theta_grids.bins[:, success], alike)

        def at(theta: Array) -> Array:
            bins = theta_grids.find(theta)
            both, all_ = (np.take_along_axis(part, bins, 1) for part in (joint, theta_grids.counts))
            return np.log(ratio(both, all_, alike.sum(1, keepdims=True)))

        return at

    return infer_from_ratio(log_ratio, problem.prior, sample)


class Grids:
    """Shifted grids over the quantiles of values (n, dim). Only occupied bins get a number."""

    def __init__(self, values: Array, count: int, num_shifts: int, problem: Problem) -> None:
        self.ordered, self.count_per_axis = np.sort(values.T), count
        dim = values.shape[1]
        shifts = problem.rng.permuted(np.tile(np.arange(num_shifts), (dim, 1)), axis=1)
        self.shifts = shifts.T / num_shifts  # (num_shifts, dim)
        self.mixers = problem.rng.integers(2**63, size=dim)  # hash a bin's coordinates
        self.keys = [np.unique(keys) for keys in self._keys(values)]
        self.bins = self.find(values)
        self.counts = self.count(self.bins, np.ones(self.bins.shape))
        self.company = np.take_along_axis(self.counts, self.bins, 1)

    def find(self, values: Array) -> Array:
        """(m, dim) → the bins (num_shifts, m); −1 for an empty one."""
        found = []
        for known, keys in zip(self.keys, self._keys(values), strict=True):
            position = known.searchsorted(keys).clip(max=len(known) - 1)
            found.append(np.where(known[position] == keys, position, -1))
        return np.array(found)

    def count(self, bins: Array, weights: Array) -> Array:
        """(num_shifts, bins). The last column, which −1 reaches, stays 0."""
        size = max(map(len, self.keys)) + 1
        return np.array([np.bincount(*pair, size) for pair in zip(bins, weights, strict=True)])

    def _keys(self, values: Array) -> list[Array]:
        ranks = np.column_stack(list(map(np.searchsorted, self.ordered, values.T)))
        position = ranks * self.count_per_axis / (self.ordered.shape[1] + 1)
        return [(position + shift).astype(int) @ self.mixers for shift in self.shifts]


def _multiplicities(values: Array) -> Array:
    _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[group]


def _regression(
    problem: Problem, theta: Array, x: Array, width: int, effort: float
) -> Callable[[Array], Array]:
    scaled = DataInput(problem, theta, x)
    network = summary_network(scaled.data, theta.shape[1], width)
    data = as_tensor(problem.prior.scaling.forward(theta)), as_tensor(scaled(x))
    train(problem, network, lambda z, y: (network(y) - z).square().sum(1), data, effort)
    return lambda x: evaluate(network, scaled(x))
