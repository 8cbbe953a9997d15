"""Tests that a method's density q has the mass 1, and is that of its draws. It needs no truth.

A normalised proposal r is fitted to half of the draws. With l = log q − log r, the logistic σ and
any level c, the mean of σ(l − c) under r over that of σ(c − l) under the other draws is the mass
of q over e^c (Bennett 1976). That holds within any region too. The terms lie between 0 and 1, so
a poor proposal costs power, and raises no false alarm.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from sbibench.arrays import Array, array_digest, effective_size, stream
from sbibench.method import LogDensity
from sbibench.priors import Prior
from sbibench.sampling.proposal import fit_proposal

# In nats. A density that a sampler or an ODE solver normalises is not exact.
TOLERANCE, REGION_TOLERANCE = 0.1, 0.4
STANDARD_ERRORS = 5.0
LEVELS = np.geomspace(0.01, 1e6, 161)
SIGNED_LEVELS = np.concatenate([-LEVELS, LEVELS])
MIN_DISTINCT, MIN_POINTS, MAX_POINTS = 10, 50, 1500
# Data sets whose draws tell too little are asked about again: this many, with more draws.
NUM_CLOSER_LOOKS = 3
MIN_OVERLAP, MIN_OVERLAPPING_POINTS = 0.15, 150


def draws_for_closer_look(dim: int) -> int:
    return max(1000, 8 * dim)


def _stride(draws: Array) -> int:
    """How far apart a Markov chain's draws are nearly independent, as the test needs them.

    It compares the means of batches within ten parts. The median of those ignores the few jumps in
    draws that come mode by mode.
    """
    if (size := len(draws) // 100) < 5:
        return 1
    parts = draws[: 100 * size].reshape(10, 10, size, -1)
    ratios = size * parts.mean(2).var(1, ddof=1) / parts.var((1, 2)).clip(np.finfo(float).tiny)
    correlation_time = np.median(ratios.mean(1))
    return int(min(2 * correlation_time, size)) if correlation_time > 2.5 else 1


@dataclass(frozen=True)
class Comparison:
    """For one data set: l at held-out draws, which are the method's `own`, and at proposals."""

    log_ratio: Array  # (n,)
    is_own: Array  # (n,)
    weights: Array  # (n,), which sum to 1 on each side
    regions: Array  # (regions, n), which points each holds

    def balance(self, levels: Array, regions: Array | bool = True) -> Array:
        """(3, levels or regions): the two means' difference, its variance, and 1/(their size).

        The difference is positive where the mass lies beyond e^level, seen from 1.
        """
        side = np.where(self.is_own, -1, 1)
        terms = expit(side * (self.log_ratio - levels[:, None])) * regions
        means, variance, sizes = [], 0.0, []
        for rows in (~self.is_own, self.is_own):
            weights = self.weights[rows]
            means.append(terms[:, rows] @ weights)
            sizes.append(effective_size(weights))
            variance += (terms[:, rows] - means[-1][:, None]) ** 2 @ weights / sizes[-1]
        difference = np.sign(levels) * (means[0] - means[1])
        return np.stack(np.broadcast_arrays(difference, variance, 1 / min(sizes)))

    @property
    def overlap(self) -> float:
        """1/2 if the proposal is the normalised density, and 0 if they have nothing in common."""
        return float(self.weights @ expit(np.where(self.is_own, -1, 1) * self.log_ratio) / 2)


@dataclass(frozen=True)
class Probe:
    """The points at which a density is examined. They depend on the draws and on nothing else."""

    prior: Prior
    points: Array
    log_proposal: Array
    is_own: Array
    weights: Array

    @classmethod
    def of(cls, draws: Array, weights: Array | None, prior: Prior) -> "Probe | None":
        """None for too few distinct draws."""
        weights = np.ones(len(draws)) if weights is None else np.asarray(weights, float).ravel()
        weights = weights * prior.contains(draws)
        usable = weights > 1e-12 * weights.max()
        usable &= np.arange(len(draws)) % _stride(draws) == 0
        distinct, group = np.unique(draws[usable], axis=0, return_inverse=True)
        if len(distinct) < MIN_DISTINCT:
            return None
        rng, shares = (
            stream("probe", array_digest(distinct)),
            np.bincount(group, weights[usable] / weights.max()),
        )
        training, own = np.array_split(rng.permutation(len(distinct)), 2)
        training, own = training[: max(2 * MAX_POINTS, 8 * prior.dim)], own[:MAX_POINTS]
        proposal = fit_proposal(prior.transform.forward(distinct[training]), shares[training], rng)
        size = max(len(own), MIN_POINTS)
        points = np.vstack([distinct[own], prior.transform.inverse(proposal.sample(size, rng))])
        z = prior.transform.forward(points)
        return cls(
            prior,
            points,
            proposal.log_prob(z) + prior.transform.log_det(z),
            np.arange(len(points)) < len(own),
            np.append(shares[own] / shares[own].sum(), np.full(size, 1 / size)),
        )

    @property
    def asked(self) -> Array:
        """Which points the method sees. Mass outside the prior does not count."""
        return self.prior.contains(self.points)

    def compare(self, log_prob: LogDensity) -> Comparison:
        log_q, asked = np.full(len(self.points), -np.inf), self.asked
        log_q[asked] = log_prob(self.points[asked])
        log_q[np.isnan(log_q)] = -np.inf  # a proposal may lie where the method never goes
        log_ratio = log_q - self.log_proposal
        features = np.vstack([log_ratio, log_q, self.log_proposal, self.points.T])
        low, high = np.quantile(features, [0.25, 0.75], axis=1, method="lower")[..., None]
        regions = np.vstack([features < low, features > high])
        return Comparison(log_ratio, self.is_own, self.weights, regions)


@dataclass(frozen=True)
class Examination:
    """Of one data set's density. None stands for too few draws to learn anything from."""

    comparison: Comparison | None
    look_closer: Callable[[], Comparison | None]
    error: str = ""  # if the density could not be evaluated


def density_fault(examinations: Sequence[Examination]) -> str:
    """What is certainly wrong with the density on these data sets, or nothing."""
    if errors := [each.error for each in examinations if each.error]:
        return errors[0]
    comparisons = [each.comparison for each in examinations if each.comparison]
    if (fault := _fault_of(comparisons)) or _is_conclusive(comparisons):
        return fault
    closer = (each.look_closer() for each in examinations[:NUM_CLOSER_LOOKS])
    return _fault_of([comparison for comparison in closer if comparison])


def certain_log_mass(comparisons: Sequence[Comparison]) -> float:
    """The furthest from 0 that the log of the density's mass is sure to be."""
    return _log_mass(np.stack([each.balance(SIGNED_LEVELS) for each in comparisons]))


def _log_mass(balances: Array, standard_errors: float = STANDARD_ERRORS) -> float:
    return max(SIGNED_LEVELS[_is_positive(balances, standard_errors)], key=abs, default=0.0)


def _fault_of(comparisons: Sequence[Comparison]) -> str:
    if not comparisons:
        return ""
    balances = np.stack([each.balance(SIGNED_LEVELS) for each in comparisons])
    if abs(common := _log_mass(balances)) > TOLERANCE:
        mass = f"{np.exp(common):.3g}" if abs(common) < 100 else f"exp({common:.0f})"
        return (
            f"The density is not normalised, or not that of the draws: measured by them, its mass "
            f"is at {'least' if common > 0 else 'most'} {mass}."
        )
    # Errors of both signs cancel above. In an average, each bound needs less certainty.
    standard_errors = 2 + (STANDARD_ERRORS - 2) / np.sqrt(len(comparisons))
    error = np.mean([abs(_log_mass(each[None], standard_errors)) for each in balances])
    if error > TOLERANCE:
        return (
            "The density is not normalised: its mass varies between data sets, and its logarithm "
            f"is off by at least {error:.2g} on average."
        )
    for level in np.array([[-REGION_TOLERANCE], [REGION_TOLERANCE]]):
        balances = np.stack([each.balance(level, each.regions) for each in comparisons])
        if _is_positive(balances, STANDARD_ERRORS).any():
            return (
                "The draws do not follow the density: it gives a region over "
                f"{np.exp(REGION_TOLERANCE):.1f} times {'more' if level > 0 else 'less'} mass than "
                "they do."
            )
    return ""


def _is_conclusive(comparisons: Sequence[Comparison]) -> bool:
    """Whether a moderate fault would have shown."""
    overlaps = np.array([each.overlap for each in comparisons])
    sizes = [effective_size(each.weights[each.is_own]) for each in comparisons]
    return bool(overlaps @ sizes >= MIN_OVERLAPPING_POINTS and overlaps.mean() >= MIN_OVERLAP)


def _is_positive(balances: Array, standard_errors: float) -> Array:
    """Pools (data sets, 3, m) to (m,). The last term covers what a small sample never shows."""
    difference, variance, _ = balances.sum(0)
    unseen = standard_errors**2 / 2 * balances[:, 2].mean(0)
    return np.asarray(difference > standard_errors * np.sqrt(variance) + unseen)
