"""Tells by its values whether a column such as `logP` or `weight` is a parameter or a sampler's."""

import re

import numpy as np
from scipy.linalg import orth
from scipy.spatial import KDTree
from scipy.stats import rankdata

from sbibench.arrays import Array, spread, stream
from sbibench.errors import InputError
from sbibench.io.columns import is_whole
from sbibench.samples import thinned

# A log period, luminosity or mass ratio; and a body's weight.
_DENSITY = re.compile(r"lp|(log|ln)[ _.]?([lpq]|density)", re.I)
_WEIGHT = re.compile(r"weight|wt", re.I)
# Correlations. Between these, the values do not tell.
INDEPENDENT, DETERMINED = 0.4, 0.8
NUM_COMPARED = 500  # few enough that a chain's consecutive steps are seldom neighbours


def is_ambiguous(name: str) -> bool:
    return bool(_DENSITY.fullmatch(name) or _WEIGHT.fullmatch(name))


def is_parameter(name: str, column: Array, parameters: Array) -> bool:
    """`parameters` (n, dim) are those of the same file that are beyond doubt."""
    if not np.isfinite(column).all() or not np.ptp(column):
        return False
    if _WEIGHT.fullmatch(name):
        is_normalised = np.isclose([1, len(column)], column.sum(), rtol=1e-3).any()
        if is_normalised or (is_whole(column) and column.min() <= 1):  # or a chain's repeats
            return False
        raise _unclear(name, "weights", "weights")
    if INDEPENDENT <= (dependence := _dependence(column, parameters)) <= DETERMINED:
        raise _unclear(name, "a log density", "log_prob")
    return dependence < INDEPENDENT


def _unclear(name: str, role: str, plain_name: str) -> InputError:
    return InputError(
        f"The column {name!r} of both files may hold a parameter or {role}. Give a parameter "
        f"another name, or name it `{plain_name}`."
    )


def _dependence(column: Array, parameters: Array) -> float:
    """How far the column is a function of the parameters, beyond a linear one."""
    rows = np.unique(np.column_stack([column, parameters]), axis=0)
    rows = thinned(rows, NUM_COMPARED, stream("dependence"))
    if len(rows) < parameters.shape[1] + 30:
        return (INDEPENDENT + DETERMINED) / 2
    centred = rows - rows.mean(0)
    whitened = orth(centred[:, 1:] / spread(centred[:, 1:]))
    residual = rankdata(centred[:, 0] - whitened @ (whitened.T @ centred[:, 0]))
    # A log density falls away from the centre; with several modes, it is at least smooth.
    radius = rankdata((whitened**2).sum(1))
    neighbour = KDTree(whitened).query(whitened, [2])[1][:, 0]
    falling = -np.corrcoef(rankdata(rows[:, 0]), radius)[0, 1]
    return float(max(falling, np.corrcoef(residual, residual[neighbour])[0, 1]))
