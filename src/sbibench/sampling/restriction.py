"""Keeps a method's posterior to a prior that forbids part of its bounding box."""

from dataclasses import replace

import numpy as np

from sbibench.arrays import Array, Rng
from sbibench.errors import InferenceError
from sbibench.method import Infer, JointModel, Posterior
from sbibench.priors import Prior
from sbibench.priors.rejection import check_share, replace_forbidden, share_allowed


def keep_to_prior(prior: Prior, infer: Infer) -> Infer:
    """Replaces the draws that a restriction forbids, and renormalises the density on the rest.

    It calls `infer` again for more draws. Under a prior without a restriction it is `infer`.
    """
    if not prior.restricted:
        return infer
    if isinstance(infer, JointModel):
        return replace(infer, infer=keep_to_prior(prior, infer.infer))

    def restricted(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        def draw(size: int, rng: Rng) -> Array:
            return np.array(infer(x_o, size, rng).draws, dtype=float)

        posterior = infer(x_o, num_draws, rng)
        if posterior.weights is not None:
            return renormalised(prior, *without_forbidden(prior, posterior))
        first = np.array(posterior.draws, dtype=float)
        posterior = replace(posterior, draws=replace_forbidden(first, draw, prior.contains))
        if posterior.log_prob is None:
            return posterior
        return renormalised(prior, posterior, share_allowed(first, draw, prior.contains))

    return restricted


def without_forbidden(prior: Prior, posterior: Posterior) -> tuple[Posterior, float]:
    """The allowed draws, with weights since their number is open, and their share of the mass."""
    draws = np.asarray(posterior.draws, dtype=float)
    weights = np.ones(len(draws)) if posterior.weights is None else np.ravel(posterior.weights)
    if draws.shape != (len(weights), prior.dim) or not np.isfinite(draws).all():
        raise InferenceError(
            f"The draws must be finite, of the shape {(len(weights), prior.dim)}; "
            f"these have the shape {draws.shape}."
        )
    allowed = prior.contains(draws)
    check_share(share := weights[allowed].sum() / weights.sum())
    return replace(posterior, draws=draws[allowed], weights=weights[allowed]), share


def renormalised(prior: Prior, posterior: Posterior, share: float) -> Posterior:
    """`share` is the part of the posterior's mass that the prior allows."""
    if (unrestricted := posterior.log_prob) is None:
        return posterior

    def log_prob(theta: Array) -> Array:
        return np.where(prior.contains(theta), unrestricted(theta) - np.log(share), -np.inf)

    return replace(posterior, log_prob=log_prob)
