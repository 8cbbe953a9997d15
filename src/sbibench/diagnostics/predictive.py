"""The expected log predictive density (ELPD) of new data, and of points left out in turn."""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from sbibench.arrays import Array, Rng
from sbibench.errors import NotApplicable
from sbibench.harness import Fitted
from sbibench.method import LEARNED_LIKELIHOOD, TRUE_LIKELIHOOD, JointModel
from sbibench.reference.checked_sampler import CheckedSampler
from sbibench.reference.likelihood_mass import why_no_evidence
from sbibench.task import Task

NUM_EXACT_DRAWS = 4000
MIN_LOG_DENSITY = -300.0  # stands for a density of 0


def pointwise_likelihood(fit: Fitted) -> tuple[Callable[[Array, Array], Array], str]:
    """The method's own if it has learned one jointly, else the true one; and a note on which."""
    if isinstance(fit.infer, JointModel):
        if fit.task.no_learned_evidence:
            raise NotApplicable(fit.task.no_learned_evidence)
        return fit.infer.pointwise_log_likelihood, LEARNED_LIKELIHOOD
    if reason := why_no_evidence(fit.task):
        raise NotApplicable(reason)
    return fit.task.pointwise_log_likelihood, TRUE_LIKELIHOOD


def elpd(pointwise: Callable[[Array, Array], Array], draws: Array, x_new: Array) -> Array:
    """Per point of the new data, log of the mean of l(x_m | θ) over the posterior draws."""
    return logsumexp(pointwise(draws, x_new), axis=0) - np.log(len(draws))


def loo(fit: Fitted, x: Array, num_draws: int, rng: Rng) -> Array:
    """Per point, its ELPD under the posterior of all the others, which one network gives."""
    points, pointwise = _points(fit.task, x), fit.joint.pointwise_log_likelihood
    return np.concatenate([
        elpd(pointwise, fit.posterior(np.delete(points, m, 0).ravel(), num_draws, rng).draws, point)
        for m, point in enumerate(points)
    ])  # fmt: skip


def exact_loo(task: Task, x: Array, rng: Rng) -> Array:
    """The same under the true likelihood, by the estimator of Silva and Zanella (2024).

    It samples the mixture of all leave-one-out posteriors. Reweighting the full posterior would
    miss the parameters that only the point left out makes impossible.
    """
    _points(task, x)

    def log_terms(theta: Array) -> Array:
        return task.pointwise_log_likelihood(theta, x).clip(MIN_LOG_DENSITY)

    def log_mixture(theta: Array) -> Array:
        terms = log_terms(theta)
        return terms.sum(1) + logsumexp(-terms, axis=1)

    terms = log_terms(CheckedSampler(task, x, log_mixture).sample(NUM_EXACT_DRAWS, rng).draws)
    log_weights = -logsumexp(-terms, axis=1, keepdims=True)  # the full posterior's
    return logsumexp(log_weights) - logsumexp(log_weights - terms, axis=0)


def _points(task: Task, x: Array) -> Array:
    if len(x) - task.data.point_dim not in task.data.sizes:
        raise NotApplicable("the data is not a set that may have one point fewer")
    return x.reshape(-1, task.data.point_dim)
