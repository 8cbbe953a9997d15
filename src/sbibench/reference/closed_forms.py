"""Checks a task's closed form against its likelihood. Two runs of a wrong formula would agree."""

from weakref import WeakValueDictionary

import numpy as np
from scipy.special import expit

from sbibench.arrays import Array, array_digest, stream
from sbibench.errors import InferenceError
from sbibench.reference.checked_sampler import CheckedSampler
from sbibench.reference.modes import MAX_MISSING_MASS
from sbibench.reference.scouts import Scouts
from sbibench.sampling.mixture import fit_mixture
from sbibench.task import Solution, Task

MAX_Z = 6.0
EVIDENCE_SLACK = 0.02  # a restricted prior is normalised by an estimate
NUM_FITTED, NUM_COMPARED = 400, 2000
# A posterior density this many nats above that of the draws hints at a mode that they lack.
MAX_LOG_RATIO = 6.0
NUM_SIMULATED = 3

_checked_tasks: WeakValueDictionary[int, Task] = WeakValueDictionary()


def check_on_simulations(task: Task) -> None:
    """Once for each task, for callers that take a few draws for each of many data sets."""
    if task.has_likelihood and id(task) not in _checked_tasks:
        rng = stream("closed form")
        for x in task.successful_pairs(NUM_SIMULATED, rng)[1]:
            if (closed := task.closed_form(x, NUM_FITTED + NUM_COMPARED, rng)) is not None:
                check_closed_form(CheckedSampler(task, x), closed)
        _checked_tasks[id(task)] = task


def check_closed_form(sampler: CheckedSampler, closed: Solution) -> None:
    """Refuses draws or an evidence that are not those of the sampler's target."""
    if not sampler.task.has_likelihood:
        return
    with np.errstate(all="ignore"):
        fault = _fault(sampler, closed)
    if fault:
        raise InferenceError(
            f"The task's closed form contradicts its prior and likelihood: {fault}."
        )


def _fault(sampler: CheckedSampler, closed: Solution) -> str | None:
    prior, rng = sampler.task.prior, stream("closed form", array_digest(sampler.x_o))
    if not prior.contains(closed.draws).all():
        return "some draws lie outside the prior"
    z = prior.transform.forward(closed.draws[: NUM_FITTED + NUM_COMPARED])
    fitted, compared = np.split(z, [min(NUM_FITTED, len(z) // 2)])
    rival = fit_mixture(fitted, np.ones(len(fitted)), 6, 20.0, rng, num_iterations=6)

    def log_ratio(points: Array) -> Array:
        return sampler.log_target(points) - closed.log_evidence - rival.log_prob(points)

    points = np.stack([compared, rival.sample(len(compared), rng)])
    if not _bridge_z(points, np.stack([log_ratio(part) for part in points]), closed) <= MAX_Z:
        return "its draws or its log evidence do not match their product"
    # The search for modes takes far longer than a closed form, so it needs a reason.
    scouts = Scouts(sampler.task, sampler.x_o, 1, rng)
    ends = scouts.invert(scouts.nearest(48), 3, num_seeds=1)
    if (
        log_ratio(ends).max() > MAX_LOG_RATIO
        and (gap := sampler.missing_mass(closed)) > MAX_MISSING_MASS
    ):
        return f"its draws lack {gap:.1%} of the mass in one mode"
    return None


def _bridge_z(points: Array, log_ratios: Array, closed: Solution) -> float:
    """The largest discrepancy in standard errors, between draws (2, n, dim) from p and from q.

    Weighted by the other's share of p + q, both follow p·q/(p + q), with the same total weight.
    """
    weights = expit(log_ratios * [[-1], [1]])[..., None]
    size, totals = weights.shape[1], weights.mean(1)
    if not totals.all():
        return np.inf
    weights /= totals[:, None]
    standard = (points - points[0].mean(0)) / points[0].std(0).clip(1e-300)
    features = np.dstack([standard, np.abs(standard), log_ratios.clip(-5, 5)])
    means = (weights * features).mean(1)
    variances = ((weights * (features - means[:, None])) ** 2).mean(1).sum(0) / size
    evidence_gap = np.abs(np.log(totals[0] / totals[1])) - EVIDENCE_SLACK
    evidence_variance = weights.var(1).sum() / size + closed.log_evidence_se**2
    gaps = np.append(np.abs(means[0] - means[1]), evidence_gap)
    return float((gaps / np.sqrt(np.append(variances, evidence_variance))).max())
