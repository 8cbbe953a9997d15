"""95% intervals and paired comparisons, for values (methods, seeds, observations) with NaN gaps.

Seeds and observations are resampled separately, each by the jackknife with Student's quantile, and
the two margins add in squares. A percentile bootstrap of three seeds would cover far too rarely.
"""

import numpy as np
from scipy.special import stdtrit

from sbibench.arrays import Array

MIN_FITS = 3


def mean(values: Array) -> Array:
    """Each observation counts the same, however many seeds it has."""
    return _mean(_mean(values, 1), 1)


def num_fits(values: Array, amortized: Array) -> Array:
    """Ten observations from one network are one fit, and a seed counts only if it has them all."""
    present = ~np.isnan(values)
    return np.where(amortized, present.all(2).sum(1), present.sum((1, 2)))


def margin(values: Array, amortized: Array) -> Array:
    """Half the interval's width; NaN for too few fits."""
    return np.hypot(_of_seeds(values, amortized), _jackknife(_mean(values, 1)))


def above_zero(values: Array, amortized: Array) -> Array:
    """Whether the interval lies above 0. With too few seeds, it is that of the observations."""
    of_seeds = np.nan_to_num(_of_seeds(values, amortized))
    return mean(values) > np.hypot(of_seeds, _jackknife(_mean(values, 1)))


def level_with(best: int, values: Array, amortized: Array) -> Array:
    """Which methods a paired comparison cannot separate from the best, though both have seeds."""
    enough = num_fits(values, np.ones(len(values), bool)) >= MIN_FITS
    own = _of_seeds(values, amortized)
    paired = _of_seeds(values - values[best], np.ones(len(values), bool))
    same_seeds = (np.isnan(values) == np.isnan(values[best])).all((1, 2)) & ~np.isnan(paired)
    of_seeds = np.where(same_seeds, paired, np.hypot(own, own[best]))
    differences = _mean(values, 1) - _mean(values, 1)[best]
    level = np.abs(_mean(differences, 1)) <= np.hypot(of_seeds, _jackknife(differences))
    return level & enough & enough[best]


def _of_seeds(values: Array, amortized: Array) -> Array:
    """With few seeds, a sequential method's noise already shows across its observations."""
    by_seed = _mean(values - _mean(values, 1)[:, None], 2)
    enough = (~np.isnan(values)).all(2).sum(1) >= MIN_FITS
    return np.where(
        enough, _jackknife(by_seed), np.where(num_fits(values, amortized) >= MIN_FITS, 0, np.nan)
    )


def _jackknife(means: Array) -> Array:
    """(methods, n) → the margin of their mean, in closed form. One value has none to give."""
    size = (~np.isnan(means)).sum(1).clip(2)
    squares = np.nansum((means - _mean(means, 1)[:, None]) ** 2, axis=1)
    return stdtrit(size - 1, 0.975) * np.sqrt(squares / (size - 1) / size)


def _mean(values: Array, axis: int) -> Array:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / (~np.isnan(values)).sum(axis)
