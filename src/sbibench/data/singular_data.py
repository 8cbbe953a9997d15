"""Finds data that has neither a density nor a mass that a network could learn.

A value that follows from the others has no density given them. A network gives it one that grows
with training, and the evidence means nothing. The relations are looked for in the simulations.
"""

import numpy as np
from scipy.interpolate import RBFInterpolator

from sbibench.arrays import Array, spread, stream
from sbibench.data import Data
from sbibench.data.measure import Atoms, Measure, measure_of

MAX_ROWS, MIN_CURVE_ROWS = 2000, 100
# The numbers of values among which linear, quadratic and any smooth relations are looked for.
MAX_RELATED, MAX_QUADRATIC, MAX_ARGUMENTS = 200, 16, 4
SURFACE_ERROR = 3e-4  # of a column's spread
EXACT = 3e-6  # a relative residual that only rounding explains
FUNCTION = "a continuous value of the data follows from others or from θ, so it has no density"


def why_singular(data: Data, theta: Array, x: Array) -> str:
    """The reason, or "". It takes successful simulations."""
    if data.discrete:
        return ""
    points = x.reshape(-1, data.point_dim)
    varies = np.ptp(points, axis=0) > 0
    if (varies & (np.ptp(points, axis=0) < 1e-13 * np.abs(points).max(0))).any():
        return FUNCTION  # such as a sum of shares
    measures = [measure_of(column) for column in points.T[varies]]
    if any(isinstance(measure, Atoms) and measure.are_tied for measure in measures):
        return "the data has repeated values that lie on no grid, so its measure is unknown"
    theta, x = theta[:MAX_ROWS], x[:MAX_ROWS]
    values = x.reshape(len(x), -1, data.point_dim)[..., varies]
    is_free = np.stack(list(map(_have_a_density, measures, np.moveaxis(values, -1, 0))), -1)
    free_values = np.where(is_free, values, np.nan).reshape(len(x), -1)
    if _repeat_within_rows(np.hstack([theta, free_values])):
        return "continuous values of a data set repeat each other or θ, so they have no density"
    if _are_related(theta, values.reshape(len(x), -1), is_free.all(0).ravel()):
        return FUNCTION
    # A long set or series is too wide for that, but its points can be examined.
    if data.num_points > 1 and _are_related(
        theta, values[:, -1], np.asarray(is_free[:, -1].all(0))
    ):
        return FUNCTION
    return ""


def _have_a_density(measure: Measure, values: Array) -> Array:
    if isinstance(measure, Atoms):
        return ~np.isin(values, measure.values)
    return np.zeros(values.shape, dtype=bool)


def _repeat_within_rows(values: Array) -> bool:
    """More often than in rows that are put together from different simulations."""
    mixed = stream("ties").permuted(values, axis=0)
    within, by_chance = ((np.diff(np.sort(rows)) == 0).sum() for rows in (values, mixed))
    return bool(within > 0.02 * len(values) + 3 + 20 * by_chance)


def _are_related(theta: Array, values: Array, is_free: Array) -> bool:
    """Whether a column that `is_free` follows from θ and the other columns."""
    if not is_free.any() or values.shape[1] > MAX_RELATED:
        return False
    free, given = values[:, is_free], values[:, ~is_free]
    given = np.hstack([theta, given]) if theta.shape[1] <= MAX_RELATED else given
    if not np.ptp(free, axis=0).all() or _is_linear(free, given) or _is_a_curve(free, given):
        return True
    if free.all() and _is_linear(np.log(np.abs(free)), np.log(np.abs(given[:, given.all(0)]))):
        return True  # a product, a ratio or a power
    if free.shape[1] <= MAX_QUADRATIC and _is_quadratic(free):
        return True
    return _is_a_surface(free, theta) or any(
        _is_a_surface(free[:, [k]], np.delete(free, k, axis=1)) for k in range(free.shape[1])
    )


def _is_linear(free: Array, given: Array) -> bool:
    columns = np.hstack([given[:, np.ptp(given, axis=0) > 0], free])
    if len(columns) < 2 * columns.shape[1] + 10:
        return False
    columns = np.column_stack([np.ones(len(columns)), _standardised(columns)])
    columns /= np.abs(columns).max(1, keepdims=True)  # so that no outlier makes the relation
    given, free = np.split(columns / np.linalg.norm(columns, axis=0), [-free.shape[1]], axis=1)
    residuals = free - given @ np.linalg.lstsq(given, free)[0]
    return bool(np.linalg.svd(residuals, compute_uv=False)[-1] < EXACT)


def _is_quadratic(free: Array) -> bool:
    """As a radius or a variance is. Whitened, since the square of a small noise passes for 0."""
    scaled = _standardised(free)
    central = scaled[np.abs(scaled).max(1) <= np.quantile(np.abs(scaled).max(1), 0.8)]
    white = np.linalg.svd(central - central.mean(0), full_matrices=False)[0]
    first, second = np.triu_indices(white.shape[1])
    return _is_linear(white[:, first] * white[:, second], white)


def _is_a_curve(free: Array, given: Array) -> bool:
    """Whether, in the order of another column, a value lies on the line between its neighbours."""
    for number, column in enumerate(np.hstack([free, given]).T):
        along, rows = np.unique(column, return_index=True)
        if len(rows) < MIN_CURVE_ROWS:
            continue
        others = free[rows][:, np.arange(free.shape[1]) != number]
        rise, share = others[2:] - others[:-2], np.diff(along)[:-1] / (along[2:] - along[:-2])
        miss = np.abs(others[1:-1] - others[:-2] - share[:, None] * rise)
        if ((miss < 0.01 * np.abs(rise)).mean(0) > 0.3).any():
            return True
    return False


def _is_a_surface(targets: Array, arguments: Array) -> bool:
    """Whether a smooth interpolation over a few arguments predicts a column all but exactly."""
    if not 2 <= arguments.shape[1] <= MAX_ARGUMENTS or not np.ptp(arguments, axis=0).all():
        return False
    rows = np.unique(arguments, axis=0, return_index=True)[1]
    if len(rows) < MIN_CURVE_ROWS:
        return False
    new, known = np.split(stream("surface").permutation(rows), [25])
    arguments, targets = _standardised(arguments), _standardised(targets)
    try:
        surface = RBFInterpolator(arguments[known], targets[known], 70, kernel="quintic", degree=3)
        miss = np.abs(surface(arguments[new]) - targets[new])
    except np.linalg.LinAlgError:  # neighbours that rounding has put on a plane
        return False
    return bool((np.median(miss, axis=0) < SURFACE_ERROR).any())


def _standardised(columns: Array) -> Array:
    centred = columns - np.median(columns, axis=0)
    scale = np.median(np.abs(centred), axis=0)
    return centred / np.where(scale > 0, scale, spread(columns))
