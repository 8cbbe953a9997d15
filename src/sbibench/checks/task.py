"""The contract that every task passes: its simulator, likelihood and reference agree.

The checks are seeded statistical tests. The likeliest false alarm is SBC's, at the 0.1% level.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit
from scipy.stats import ks_2samp, rankdata

from sbibench.arrays import Array, Rng, spread, stream, succeeded
from sbibench.checks import Violation, run_checks
from sbibench.data.measure import measures_of
from sbibench.diagnostics.ranks import rank_test, with_truth
from sbibench.errors import NotApplicable
from sbibench.progress import progress
from sbibench.reference import solve
from sbibench.reference.checked_sampler import CheckedSampler
from sbibench.reference.likelihood_mass import log_product_of_marginals
from sbibench.sampling.mixture import fit_mixture
from sbibench.sampling.smc import sample_posterior
from sbibench.task import Solution, Task

NUM_POINTS = 4  # parameters at which the simulator is examined
NUM_CALLS = 400
NUM_ROWS = 4000
MAX_Z = 5.5


def check_task(task: Task, num_pairs: int = 100) -> dict[str, str]:
    checks: dict[str, Callable[[Task, Rng], None]] = {
        "shapes": shapes,
        "seed": seed_repeats,
        "batches": batches_match_single_calls,
        "independence": rows_are_independent,
        "likelihood": likelihood_is_the_simulators_density,
        "likelihood ratio": likelihood_ratios_match_the_simulator,
        "closed form": closed_form_matches_the_likelihood,
        "reference": lambda task, rng: reference_is_calibrated(task, rng, num_pairs),
    }
    return run_checks(
        {name: partial(check, task, stream("contract", name)) for name, check in checks.items()}
    )


def shapes(task: Task, rng: Rng) -> None:
    task.simulate_from_prior(1, rng)
    theta, x = task.successful_pairs(7, rng)
    for row in x:
        task.check_observation(row)
    if task.has_likelihood:
        paired = task.log_likelihood(theta, x)
        shared, single = task.log_likelihood(theta, x[:1]), task.log_likelihood(theta[:1], x[:1])
        if (found := (paired.shape, shared.shape, single.shape)) != ((7,), (7,), (1,)):
            raise Violation(f"for 7, 7 and 1 parameters the likelihood has the shapes {found}")
        if not np.allclose([shared[0], single[0]], paired[0]):
            raise Violation("the likelihood of one pair depends on the rest of its batch")
        if not np.isfinite(paired).all():
            raise Violation("the likelihood of simulated data is zero or NaN")


def seed_repeats(task: Task, rng: Rng) -> None:
    theta = task.prior.sample(50, rng)
    first, again, other = (task.checked_simulate(theta, stream(seed)) for seed in (0, 0, 1))
    if not np.array_equal(first, again, equal_nan=True):
        raise Violation("one seed gives different data: take all randomness from `rng`")
    if np.array_equal(first, other, equal_nan=True):
        raise Violation("two seeds give the same data: take all randomness from `rng`")


def batches_match_single_calls(task: Task, rng: Rng) -> None:
    points = task.successful_pairs(NUM_POINTS, rng)[0]
    mixed = task.checked_simulate(np.tile(points, (NUM_CALLS, 1)), rng)
    for number, theta in enumerate(points):
        single = [task.checked_simulate(theta[None], rng) for _ in range(NUM_CALLS)]
        features = _features(np.vstack([mixed[number::NUM_POINTS], *single]))
        if ks_2samp(*np.split(features, 2), method="asymp").pvalue.min() < 1e-7:
            raise Violation(f"one batch and single calls differ in distribution at θ = {theta}")


def rows_are_independent(task: Task, rng: Rng) -> None:
    for theta in task.successful_pairs(NUM_POINTS, rng)[0]:
        pairs = [task.checked_simulate(np.stack([theta, theta]), rng) for _ in range(NUM_CALLS)]
        features = _features(np.vstack(pairs))
        if _largest_z(features[0::2] * features[1::2]) > MAX_Z:
            raise Violation(f"two rows of one batch are correlated at θ = {theta}")


def likelihood_is_the_simulators_density(task: Task, rng: Rng) -> None:
    """Sets the simulator against a rival whose density is known, so normalisation counts."""
    if reason := task.no_evidence or task.no_learned_evidence:
        raise NotApplicable(reason)
    for theta in task.successful_pairs(NUM_POINTS, rng)[0]:
        x, examples = _simulate_at(task, theta, rng), _simulate_at(task, theta, rng)
        points = examples[succeeded(examples)].reshape(-1, task.data.point_dim)
        if not task.data.discrete and measures_of(points[:, np.ptp(points, 0) > 0], False):
            raise NotApplicable("the data mixes discrete and continuous values")
        rival = _discrete_rival if task.data.discrete else _continuous_rival
        rival_x, rival_log_prob = rival(task, examples[succeeded(examples)], rng)
        _compare(x, rival_x, partial(_at, task, theta), rival_log_prob, theta)


def likelihood_ratios_match_the_simulator(task: Task, rng: Rng) -> None:
    """Sets two nearby parameters against each other, so a factor in x alone cancels."""
    for theta in task.successful_pairs(NUM_POINTS, rng)[0]:
        x, other = _simulate_at(task, theta, rng), task.prior.sample(1, rng)[0]
        probe = x[succeeded(x)][:100]
        for _ in range(30):  # until the two overlap; otherwise any likelihood would tell them apart
            if np.median(_at(task, theta, probe) - _at(task, other, probe)) < 1.5:
                break
            other = (theta + other) / 2
        first, second = (partial(_at, task, point) for point in (theta, other))
        _compare(x, _simulate_at(task, other, rng), first, second, theta)


def closed_form_matches_the_likelihood(task: Task, rng: Rng) -> None:
    if type(task).closed_form is Task.closed_form:
        raise NotApplicable("the task has no closed form")
    for x in task.successful_pairs(NUM_POINTS, rng)[1]:
        if (closed := task.closed_form(x, 4000, rng)) is not None:
            sampled = CheckedSampler(task, x).sample(4000, rng)
            error = np.hypot(closed.log_evidence_se, sampled.log_evidence_se)
            if abs(gap := closed.log_evidence - sampled.log_evidence) > 0.02 + MAX_Z * error:
                raise Violation(f"its log evidence is {gap:+.2f} from the sampler's, for x = {x}")
            if ks_2samp(closed.draws, sampled.draws).pvalue.min() < 1e-7:
                raise Violation(f"its draws differ from the sampler's, for x = {x}")


def reference_is_calibrated(task: Task, rng: Rng, num_pairs: int) -> None:
    theta, x = task.successful_pairs(num_pairs, rng)

    def unsearched(row: Array) -> Solution:
        closed = task.closed_form(row, 50, rng)
        return closed or sample_posterior(task.likelihood_of(row), task.prior, 50, rng, 500)

    def searched(row: Array) -> Solution:
        return solve(task, row, 50, rng, num_particles=500)[0]

    # The search for modes takes most of the time, and only changes draws that lack one.
    for solution in (unsearched, searched):
        draws = np.stack([solution(row).draws for row in progress(x, "SBC")])
        if (p_value := _sbc_p_value(task, theta, x, draws, rng)) is None or p_value > 0.001:
            return
    raise Violation(f"the reference fails SBC against the simulator (p ≤ {p_value})")


def _sbc_p_value(task: Task, theta: Array, x: Array, draws: Array, rng: Rng) -> float | None:
    quantities = with_truth(theta, draws)
    if task.has_likelihood:
        fits = [
            task.log_likelihood(points, row[None])
            for points, row in zip(quantities, x, strict=True)
        ]
        quantities = np.dstack([quantities, np.stack(fits)])
    return rank_test(quantities, rng).p_value


def _simulate_at(task: Task, theta: Array, rng: Rng) -> Array:
    return task.checked_simulate(np.tile(theta, (NUM_ROWS, 1)), rng)


def _at(task: Task, theta: Array, x: Array) -> Array:
    return task.log_likelihood(np.tile(theta, (len(x), 1)), x)


def _features(x: Array) -> Array:
    """Centred ranks of each value, of its distance from the median, and of the sum of those."""
    x = np.where(np.isfinite(x), x, -1e30)
    distance = np.abs(x - np.median(x, axis=0)) / spread(x)
    ranks = rankdata(np.column_stack([x, distance, distance.sum(1)]), axis=0) / len(x)
    return ranks - ranks.mean(0)


def _largest_z(terms: Array) -> float:
    """How far the columns' means are from 0. Self-normalised, so rare values cannot inflate it."""
    return float((np.abs(terms.sum(0)) / np.sqrt((terms**2).sum(0) + 1)).max())


Density = Callable[[Array], Array]  # (n, dim_x) → (n,)


def _compare(first: Array, second: Array, log_p: Density, log_r: Density, theta: Array) -> None:
    """If `first` follows p and `second` follows r, a point is from `first` with chance p/(p + r).

    The errors of that prediction then average 0, whatever function of x they are weighted by.
    """
    x, from_first = np.vstack([first, second]), np.arange(2 * NUM_ROWS) < NUM_ROWS
    kept = succeeded(x)
    x, from_first = x[kept], from_first[kept]
    with np.errstate(invalid="ignore"):
        chance = expit(log_p(x) - log_r(x))
    weights = np.column_stack([np.ones(len(x)), _features(x), chance - 0.5])
    if not _largest_z((from_first - chance)[:, None] * weights) <= MAX_Z:
        raise Violation(f"the likelihood is not the simulator's normalised density at θ = {theta}")


def _continuous_rival(task: Task, examples: Array, rng: Rng) -> tuple[Array, Density]:
    """Draws from, and the density of, a mixture fitted to each point of the data."""
    positive, dim = task.data.values == "positive", task.data.point_dim
    points = (np.log(examples) if positive else examples).reshape(-1, dim)
    mixture = fit_mixture(points, np.ones(len(points)), 8, 30.0, rng)

    def log_prob(x: Array) -> Array:
        y = np.log(x) if positive else x
        return mixture.log_prob(y.reshape(-1, dim)).reshape(len(x), -1).sum(1) - positive * y.sum(1)

    y = mixture.sample(NUM_ROWS * task.data.dim // dim, rng).reshape(NUM_ROWS, -1)
    return np.exp(y) if positive else y, log_prob


def _discrete_rival(task: Task, examples: Array, rng: Rng) -> tuple[Array, Density]:
    """Draws from, and the mass of, the product of the examples' marginals."""
    draws = np.column_stack([rng.choice(column, NUM_ROWS) for column in examples.T])
    return draws, partial(log_product_of_marginals, examples)
