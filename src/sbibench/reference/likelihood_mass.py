"""Tests that a task's likelihood sums to 1 over the data. Without that, its evidence is wrong.

A forgotten constant leaves the posterior as it is, so the reference's draws still hold.
"""

import numpy as np

from sbibench.arrays import Array, Rng, stream, succeeded
from sbibench.errors import NotApplicable
from sbibench.sampling.normalisation import TOLERANCE, Comparison, certain_log_mass
from sbibench.sampling.proposal import Gaussian
from sbibench.task import Task

NUM_PARAMETERS, NUM_POINTS = 2, 200
MAX_DIM = 1000
MAX_FAILED_SHARE = 0.05  # the likelihood may or may not count the failures' mass


def why_no_evidence(task: Task) -> str:
    """The reason that the task's log evidence is not to be used, or nothing."""
    if task.no_evidence or task.no_learned_evidence or not task.has_likelihood:
        return task.no_evidence
    if task.data.dim > MAX_DIM:
        return ""
    rng = stream("likelihood's mass")
    try:
        points = task.successful_pairs(NUM_PARAMETERS, rng)[0]
        comparisons = [each for theta in points if (each := _comparison(task, theta, rng))]
    except NotApplicable:  # a table of simulations
        return ""
    if not comparisons or abs(log_mass := certain_log_mass(comparisons)) <= TOLERANCE:
        return ""
    return (
        "the task's likelihood is not normalised, as if a constant were missing: its logarithm "
        f"is too {'high' if log_mass > 0 else 'low'} by at least {abs(log_mass):.2g}"
    )


def _comparison(task: Task, theta: Array, rng: Rng) -> Comparison | None:
    """Of data simulated at θ with a rival's. None if the data has no plain density or mass."""
    x = task.checked_simulate(np.tile(theta, (2 * NUM_POINTS, 1)), rng)
    if (kept := succeeded(x)).mean() < 1 - MAX_FAILED_SHARE:
        return None
    examples, own = np.array_split(x[kept], 2)
    is_whole = not (x[kept] % 1).any()
    has_ties = (np.diff(np.sort(x[kept], axis=0), axis=0) == 0).sum(0).max() > 1
    if (has_ties and not is_whole) or _has_linear_relation(x[kept]):
        return None
    points, log_rival = (_whole_rival if is_whole else _real_rival)(examples, own, rng)
    # A likelihood need not make sense for data that the simulator never gives.
    asked = ((points >= examples.min(0)) & (points <= examples.max(0))).all(1)
    if not asked.any():
        return None
    is_own = np.arange(len(points)) < len(own)
    log_ratio = np.where(is_own, np.inf, -np.inf)  # so that the other points add nothing
    with np.errstate(all="ignore"):
        values = task.log_likelihood(np.tile(theta, (asked.sum(), 1)), points[asked])
        log_ratio[asked] = np.where(values > -np.inf, values - log_rival[asked], -np.inf)
    return Comparison(log_ratio, is_own, np.full(len(points), 1 / len(own)), asked[None])


def _has_linear_relation(x: Array) -> bool:
    """Such as a fixed total."""
    x = x[:, np.ptp(x, axis=0) > 0]
    rank = np.linalg.matrix_rank((x - x.mean(0)) / x.std(0), tol=1e-4) if x.size else 0
    return bool(rank < min(len(x) - 1, x.shape[1]))


def _real_rival(examples: Array, own: Array, rng: Rng) -> tuple[Array, Array]:
    """The own points and as many of a Gaussian's, with its log density at all."""
    size, dim = examples.shape
    rival = Gaussian.fit(examples, np.ones(size)).shrunken(min(1, dim / size))
    points = np.vstack([own, rival.sample(len(own), rng)])
    return points, rival.log_prob(points)


def _whole_rival(examples: Array, own: Array, rng: Rng) -> tuple[Array, Array]:
    """The same for the product of the examples' marginals."""
    draws = np.column_stack([rng.choice(column, len(own)) for column in examples.T])
    points = np.vstack([own, draws])
    return points, log_product_of_marginals(examples, points)


def log_product_of_marginals(examples: Array, x: Array) -> Array:
    """(n, dim_x) → (n,), from how often each value occurs in its column of the examples."""
    counts = [
        seen.searchsorted(column, "right") - seen.searchsorted(column)
        for seen, column in zip(np.sort(examples.T), x.T, strict=True)
    ]
    with np.errstate(divide="ignore"):
        return np.log(np.array(counts) / len(examples)).sum(0)
