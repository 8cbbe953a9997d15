"""The order of the methods in one column of a table, which is best, and which tie with it."""

import numpy as np

from sbibench.arrays import Array
from sbibench.report import intervals

MIN_SHARE_OF_DRAWS = 0.4  # with fewer effective draws than this share, a score may flatter
MIN_GAIN = 0.05  # of the way from the prior's score to the ideal


def places(shortfall: Array, has_gaps: Array, share_of_draws: Array) -> Array:
    """From 1, with equal cells in one place, and NaN for a cell that does not apply.

    Cells with too few draws follow all others, and fewer draws follow more. Gaps come last.
    """
    lacking = np.where(share_of_draws < MIN_SHARE_OF_DRAWS, 1 - share_of_draws, 0)
    keys = list(zip(has_gaps, np.where(has_gaps, 0, lacking), shortfall, strict=True))
    order = sorted({key for key in keys if not np.isnan(key[-1])})
    place = {key: number for number, key in enumerate(order, 1)}
    return np.array([place.get(key, np.nan) for key in keys], float)


def beats_prior(values: Array, prior: Array, ideal: float | None, amortized: Array) -> Array:
    """By a share that matters, and in every score or else beyond the paired interval."""
    baseline = intervals.mean(prior[None])[0]
    gains = values - np.nanmean(prior, axis=0)
    if ideal is not None:
        gains = gains * np.sign(ideal - baseline)
    clear = ~(gains <= 0).any((1, 2)) | intervals.above_zero(gains, amortized)
    if ideal is None:
        return clear
    return clear & (abs(intervals.mean(values) - ideal) < (1 - MIN_GAIN) * abs(baseline - ideal))


def best_and_tied(
    place: Array, competes: Array, may_win: Array, values: Array, amortized: Array
) -> tuple[Array, Array]:
    """Ties are an unbroken run from the best, so that no worse mean is marked over a better one."""
    best, tied = np.zeros((2, len(place)), bool)
    order = [k for k in np.argsort(place, kind="stable") if competes[k]]
    if len(order) < 2 or not may_win[order[0]]:
        return best, tied
    best = competes & may_win & (place == place[order[0]])
    level = may_win & intervals.level_with(order[0], values, amortized)
    for k in (k for k in order if not best[k]):
        if not level[k]:
            break
        tied[k] = True
    return best, tied
