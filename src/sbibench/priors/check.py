"""Checks a prior against its own draws. Every job builds its prior, so this takes milliseconds."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import expit, logsumexp

from sbibench.arrays import Array, spread, stream
from sbibench.errors import InputError
from sbibench.transforms import ParameterTransform

# Of the draws, which rounding may push out of the support, or onto one value.
MAX_ODD_SHARE, MAX_TIED_SHARE = 0.002, 0.01
MAX_COMPARED_DIM = 200  # beyond it no rival comes close enough to tell anything
RIVAL_SCALES = np.array([1, 1, 1, 1, 1, 1, 4, 30])  # the wide ones find mass where no draw falls
TOLERANCE, MAX_Z = 0.03, 6.0  # of a region's mass: relative, and in standard errors beyond that


def check_draws(tensor: torch.Tensor, size: int, low: Array, high: Array) -> None:
    """They must be vectors of continuous values, within the bounds."""
    if not isinstance(tensor, torch.Tensor) or tensor.shape != (size, len(low)):
        raise InputError(
            f"For {size} draws, the prior must give a tensor of the shape {(size, len(low))}, "
            f"not a {type(tensor).__name__} of the shape {tuple(np.shape(tensor))}."
        )
    draws = tensor.double().numpy()
    if not np.isfinite(draws).all():
        raise InputError("Some of the prior's draws are infinite or NaN.")
    ordered, scale = np.sort(draws.T), spread(draws)
    for index, values in enumerate(ordered):
        if fault := _fault(values, low[index], high[index], scale[index]):
            raise InputError(f"Parameter {index + 1} of the prior {fault}.")
    if 1 < len(low) <= MAX_COMPARED_DIM:
        scaled = (draws - ordered[:, size // 2]) / scale
        central = scaled[np.argsort(np.abs(scaled).max(1))[: size // 2]]
        if np.linalg.eigvalsh(np.corrcoef(central.T))[0] < 1e-12:
            raise InputError(
                "The prior's parameters are tied by an equation, as on a simplex, so they have no "
                "density. Leave one out, and compute it in the simulator."
            )


def _fault(ordered: Array, low: float, high: float, scale: float) -> str:
    slack = 1e-6 * (np.abs(ordered) + scale)
    if (outside := (ordered < low - slack) | (ordered > high + slack)).any():
        return f"has draws such as {ordered[outside][0]:g}, outside its support [{low:g}, {high:g}]"
    if ordered[0] == ordered[-1]:
        return f"is always {ordered[0]:g}. Fix it in the simulator instead"
    if (ordered == ordered.round()).all() and np.abs(ordered).min() < 2**22:
        return "takes only whole numbers. Integer and categorical parameters are not supported"
    values, counts = np.unique(ordered, return_counts=True)
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    # Where a density is infinite, rounding ties draws too, but others crowd around them.
    at_a_bound = np.minimum(values - low, high - values) < 1e-6 * np.abs(values)
    crowded = 1e-6 * np.where(at_a_bound, np.abs(values) + scale, scale)
    stands_apart = np.minimum(gaps[:-1], gaps[1:]) > crowded
    for value in values[stands_apart & (counts > MAX_TIED_SHARE * len(ordered))][:1]:
        return (
            f"is exactly {value:g} in {(ordered == value).mean():.1%} of its draws, so it has no "
            "density. It is discrete, clipped, or needs double precision"
        )
    return ""


def check_density(
    log_prob: Callable[[Array], Array], transform: ParameterTransform, draws: Array
) -> None:
    """Sets the draws against those of a rival r, whose density is known.

    If they follow the normalised p, then in any region E_p[r/(p + r)] = E_r[p/(p + r)].
    """
    # The rival is fitted to other draws, since it would favour its own examples.
    draws, examples = np.split(draws.clip(transform.low, transform.high), 2)
    log_p, clear = log_prob(draws), _clear_of_rounding(transform, draws)
    if (share := (clear & ~np.isfinite(log_p)).mean()) > MAX_ODD_SHARE:
        raise InputError(
            f"The prior's `log_prob` is not finite at {share:.1%} of its own draws. If its tails "
            "overflow, give it double precision."
        )
    if draws.shape[1] > MAX_COMPARED_DIM:
        return
    own = transform.forward(draws)
    rivals, log_rival = _rival(transform.forward(examples))
    theta = transform.inverse(rivals)
    with np.errstate(all="ignore"):
        if (draws == draws.astype(np.float32)).mean() > 0.5:  # both sides must be rounded alike
            theta = theta.clip(-1e30, 1e30).astype(np.float32).astype(float)
        z = np.vstack([own, transform.forward(theta)])
        log_p = np.hstack([log_p, log_prob(theta)]) - transform.log_det(z)
        # Far in a tail, torch's Jacobians overflow.
        clear = np.hstack([clear, _clear_of_rounding(transform, theta)]) & (log_p < np.inf)
        log_odds = np.nan_to_num(log_p - log_rival(z)).clip(-50, 50)
    is_own = np.arange(len(z)) < len(own)
    terms = clear * expit(np.where(is_own, -log_odds, log_odds))
    if not _balanced(terms, np.zeros(len(z), dtype=int)):
        is_heavy = terms[~is_own].sum() > terms[is_own].sum()
        raise InputError(
            "The prior's `log_prob` is not the normalised density of its draws: it has too "
            f"{'much' if is_heavy else 'little'} mass on its `support`."
        )
    for values in (*z.T, log_odds):
        edges = np.quantile(values[is_own], [0.02, 0.2, 0.5, 0.8, 0.98])
        if not _balanced(terms, edges.searchsorted(values)):
            raise InputError(
                "The prior's `log_prob` is not the normalised density of its draws: it puts its "
                "mass elsewhere than `sample` does."
            )


def _rival(z: Array) -> tuple[Array, Callable[[Array], Array]]:
    """As many draws from a scale mixture of Gaussians that is fitted to z, and its log density."""
    rng, dim, mean = stream("prior's rival"), z.shape[1], z.mean(0)
    colouring = np.linalg.cholesky(np.cov(z.T) + 1e-12 * np.eye(dim))
    noise = rng.choice(RIVAL_SCALES, (len(z), 1)) * rng.standard_normal(z.shape)

    def log_prob(points: Array) -> Array:
        squared = (((points - mean) @ np.linalg.inv(colouring).T) ** 2).sum(1, keepdims=True)
        each = -squared / (2 * RIVAL_SCALES**2) - dim * np.log(np.sqrt(2 * np.pi) * RIVAL_SCALES)
        return logsumexp(each, axis=1, b=1 / len(RIVAL_SCALES)) - np.log(colouring.diagonal()).sum()

    return mean + noise @ colouring.T, log_prob


def _clear_of_rounding(transform: ParameterTransform, theta: Array) -> Array:
    """Which points are so far from the bounds that single precision evaluates them well."""
    low, high = transform.low.clip(-1e29), transform.high.clip(max=1e29)
    floor = np.where(transform.boxed, 1e-12 * (high - low), 1e-30)
    above, below = low + 1e-6 * np.abs(low) + floor, high - 1e-6 * np.abs(high) - floor
    return np.asarray(((theta > above) & (theta < below)).all(1))


def _balanced(terms: Array, regions: Array) -> bool:
    """Whether the first and the second half of the terms have the same sum, in each region."""
    size, count = len(terms) // 2, regions.max() + 1
    cells = regions + count * (np.arange(len(terms)) >= size)
    sums, squares = (
        np.bincount(cells, part, 2 * count).reshape(2, -1) for part in (terms, terms**2)
    )
    # The 1 allows for a large term that is too rare to have been drawn.
    error = np.sqrt((squares - sums**2 / size).sum(0) + 1)
    return bool((np.abs(sums[0] - sums[1]) <= TOLERANCE * sums.mean(0) + MAX_Z * error).all())
