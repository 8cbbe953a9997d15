"""Certified reference posteriors: the ground truth that every method is scored against."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from sbibench.arrays import Array, Rng, distinct_share, log_mean_exp, stream
from sbibench.errors import InferenceError, InputError
from sbibench.reference.checked_sampler import EFFORTS, CheckedSampler
from sbibench.reference.closed_forms import check_closed_form, check_on_simulations
from sbibench.reference.modes import MAX_MISSING_MASS
from sbibench.reference.simulated_pairs import check_likelihood
from sbibench.sampling.smc import ZeroLikelihoodError
from sbibench.task import Solution, Task

NUM_REFERENCE_DRAWS = 10_000
MIN_CERTIFIED_DRAWS = 2000  # fewer are too few to compare two runs by
NUM_PARTICLES = 1500

MAX_EVIDENCE_GAP = 0.05
MAX_EVIDENCE_SE = 0.02
MIN_DISTINCT_SHARE = 0.99
# Times √(2/n): one Kolmogorov–Smirnov distance of exact samples exceeds this once in 10⁴.
MAX_KS_STATISTIC = 2.23
# A likelihood ratio of e⁻⁷⁰⁰ is about the smallest that a double can hold.
MAX_MISFIT = 700


@dataclass(frozen=True)
class Certificate:
    """How well two independent runs agree, with each other and with a search for modes."""

    source: str  # "closed form" or "sampler"
    effort: int
    evidence_gap: float  # from the lower run to the highest evidence that any run has found
    evidence_se: float
    ks_statistic: float
    distinct_share: float
    missing_mass: float  # by which a mode's share of the draws is below its own integral
    misfit: float  # nats by which the best fit to x_o is worse than any fit to simulated data

    def faults(self) -> list[str]:
        checks = {
            f"log evidences differ by {self.evidence_gap:.3g}": (
                self.evidence_gap <= MAX_EVIDENCE_GAP
            ),
            f"the log evidence has a standard error of {self.evidence_se:.3g}": (
                self.evidence_se <= MAX_EVIDENCE_SE
            ),
            f"runs differ in distribution (KS statistic {self.ks_statistic:.3g})": (
                self.ks_statistic <= MAX_KS_STATISTIC
            ),
            f"only {self.distinct_share:.1%} of the draws are distinct": (
                self.distinct_share >= MIN_DISTINCT_SHARE
            ),
            f"the draws lack {self.missing_mass:.1%} of the mass in one mode": (
                self.missing_mass <= MAX_MISSING_MASS
            ),
        }
        return [fault for fault, passed in checks.items() if not passed]


def solve(
    task: Task, x_o: Array, num_draws: int, rng: Rng, num_particles: int = NUM_PARTICLES
) -> tuple[Solution, str]:
    """One run, and its source: the closed form if there is one, else the sampler.

    It is checked for missing modes, but not against a second run.
    """
    if (solution := task.closed_form(x_o, num_draws, rng)) is not None:
        check_on_simulations(task)
        return solution, "closed form"
    with _zero_likelihood_as_bad_input():
        return CheckedSampler(task, x_o).sample(num_draws, rng, num_particles), "sampler"


def _run(sampler: CheckedSampler, num_draws: int, rng: Rng, effort: int) -> tuple[Solution, str]:
    if (solution := sampler.task.closed_form(sampler.x_o, num_draws, rng)) is not None:
        return solution, "closed form"
    with _zero_likelihood_as_bad_input():
        run = sampler.particles(num_draws, rng, NUM_PARTICLES, effort)
    return replace(run, draws=run.draws[:num_draws]), "sampler"


@contextmanager
def _zero_likelihood_as_bad_input() -> Iterator[None]:
    try:
        yield
    except ZeroLikelihoodError as error:
        raise InputError(f"The observation is impossible under this task: {error}.") from error


def certified_reference(
    task: Task, x_o: Array, rng: Rng, num_draws: int = NUM_REFERENCE_DRAWS
) -> tuple[Solution, Certificate]:
    """Pools two independent runs that agree. Retries with more effort, then refuses.

    For a task that declares `no_evidence`, the log evidence only normalises `task.log_joint`.
    """
    task.check_observation(x_o)
    sampler, highest_evidence = CheckedSampler(task, x_o), -np.inf
    for effort in EFFORTS:
        (first, source), (second, _) = (
            _run(sampler, (num_draws + 1) // 2, child, effort) for child in rng.spawn(2)
        )
        runs = (first, second)
        evidences = np.array([run.log_evidence for run in runs])
        # A run that misses a mode finds too little evidence, so a later attempt must not fall
        # short of what an earlier one has established.
        gap = max(evidences.max(), highest_evidence) - evidences.min()
        highest_evidence = max(
            highest_evidence, *(run.log_evidence - 4 * run.log_evidence_se for run in runs)
        )
        within = np.hypot(first.log_evidence_se, second.log_evidence_se) / 2
        standard_error = float(max(within, np.ptp(evidences) / 2))
        draws = rng.permutation(np.concatenate([first.draws, second.draws]))[:num_draws]
        pooled = Solution(draws, log_mean_exp(evidences), standard_error)
        certificate = Certificate(
            source,
            effort,
            float(gap),
            standard_error,
            _ks_statistic(task, x_o, first.draws, second.draws, rng),
            distinct_share(draws),
            sampler.missing_mass(pooled) if source == "sampler" else 0.0,
            _misfit(task, x_o, draws),
        )
        if certificate.missing_mass > MAX_MISSING_MASS:  # two runs can show what one does not
            sampler.start_guiding()
        if certificate.misfit > MAX_MISFIT:
            if effort > 1:  # at first, the sampler may have missed the one mode that fits
                raise InputError(
                    "The observation is impossible under this task: even its best log likelihood "
                    f"is {certificate.misfit:,.0f} below that of any simulated data. "
                    "Check its units and its order."
                )
        elif not certificate.faults():
            if source == "closed form":
                check_closed_form(sampler, pooled)
            check_likelihood(task)
            return pooled, certificate
    raise InferenceError(
        f"No reference could be certified, even at {EFFORTS[-1]} times the effort: "
        f"{'; '.join(certificate.faults())}."
    )


def _misfit(task: Task, x_o: Array, draws: Array) -> float:
    """Gaussian noise leaves no data strictly impossible, so this measures how nearly so x_o is."""
    if not task.has_likelihood:
        return 0.0
    worst = task.log_likelihood(*task.successful_pairs(250, stream("typical data"))).min()
    return float(max(0, worst - task.log_likelihood(draws[:500], x_o[None]).max()))


def _ks_statistic(task: Task, x_o: Array, first: Array, second: Array, rng: Rng) -> float:
    """The largest √(n/2)·KS distance over coordinates, random directions and the log density."""
    pooled = np.concatenate([first, second])
    directions = rng.standard_normal((task.prior.dim, 10))
    # Shuffled, so that ties are not ordered by run.
    shuffle = rng.permutation(len(pooled))
    sign = np.where(shuffle < len(first), 1, -1)
    pooled = pooled[shuffle]
    order = np.ascontiguousarray(pooled.T).argsort()
    ranks = np.empty(order.shape)
    np.put_along_axis(ranks, order, np.arange(len(pooled)), axis=1)
    orders = [order, (directions.T @ ranks).argsort()]
    if task.has_likelihood:
        orders.append(task.log_joint(pooled, x_o).argsort())
    imbalance = sign[np.vstack(orders)].cumsum(1)
    return float(np.abs(imbalance).max() / np.sqrt(len(pooled)))
