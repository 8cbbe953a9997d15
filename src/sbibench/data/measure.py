"""The measure of data, found from its simulations: a mass on a grid or an atom, else a density.

A likelihood compares with the true one only in the same measure.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sbibench.arrays import Array, spread

MAX_VALUES = 20_000  # of a column
# Of a column's spread. Finer steps are the precision of a file, and not part of the model.
FINEST_STEP = 2e-5
MAX_ATOMS = 12
MIN_EVIDENCE = 20  # values that it takes to trust a pattern
MAX_TIED_SHARE = 0.02


@dataclass(frozen=True)
class Grid:
    """The values `first` + k·`step`. An end that many values share is taken to be a hard one."""

    first: float
    last: float
    step: float
    starts_hard: bool
    ends_hard: bool

    def nearest(self, values: Array) -> Array:
        on_grid = self.first + self.step * ((values - self.first) / self.step).round()
        return on_grid.clip(
            self.first if self.starts_hard else -np.inf, self.last if self.ends_hard else np.inf
        )

    def holds(self, values: Array) -> Array:
        return np.abs(self.nearest(values) - values) <= 0.1 * self.step


@dataclass(frozen=True)
class Atoms:
    """Values with a mass, such as a detector's limit, and `others` with a density."""

    values: Array
    others: Array
    are_tied: bool = False  # whether the others repeat too, so that they have no density either

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The atoms that no value lies beyond, or ±∞."""
        seen = np.hstack([self.values, self.others])
        low, high = seen.min(), seen.max()
        return low if low in self.values else -np.inf, high if high in self.values else np.inf

    def holds(self, values: Array) -> Array:
        if not len(self.others):
            return np.isin(values, self.values)
        low, high = self.limits
        return (values >= low) & (values <= high)


Measure = Grid | Atoms


def is_density(measure: Measure) -> bool:
    return isinstance(measure, Atoms) and not len(measure.values)


def measures_of(points: Array, are_counts: bool) -> list[Measure] | None:
    """One per column of the points (n, dim), or None if they are just what the task declares."""
    if are_counts:
        steps = np.gcd.reduce(np.abs(points - points[0]).astype(np.int64))
        is_varied = (points != np.median(points, axis=0)).sum(0) >= MIN_EVIDENCE
        if not (is_sparse := (steps > 1) & is_varied).any():
            return None
        return list(map(_grid, points.T, np.where(is_sparse, steps, 1)))
    measures = list(map(measure_of, points.T))
    return None if all(map(is_density, measures)) else measures


def measure_of(column: Array) -> Measure:
    values = column[-MAX_VALUES:]  # the last rounds of a sequential method matter most
    if not np.ptp(values):
        values = column
    scale, is_single = float(spread(values)), (values == values.astype(np.float32)).all()
    rounding = np.abs(values).max() * (2.4e-7 if is_single else 1e-14)
    if step := _step(values, rounding, scale):
        return _grid(column, step)
    distinct, counts = np.unique(values, return_counts=True)
    # What the precision of a float or a file makes equal by chance.
    resolution = max(FINEST_STEP * scale, np.median(np.abs(values)) * 2.4e-7 * is_single)
    by_chance = len(values) * resolution / scale
    is_atom = counts >= 4 + 10 * by_chance
    others = np.repeat(distinct[~is_atom], counts[~is_atom])
    num_tied = len(others) - (~is_atom).sum()
    are_tied = num_tied > 2 + (MAX_TIED_SHARE + by_chance) * len(others)
    # A few others are more likely the rare levels of a discrete value.
    if are_tied or is_atom.sum() > MAX_ATOMS or (is_atom.any() and 0 < len(others) < MIN_EVIDENCE):
        return Atoms(np.empty(0), values, are_tied=True)
    return Atoms(distinct[is_atom], others)


def _step(values: Array, rounding: float, scale: float) -> float:
    """That of the grid which holds all values, or 0."""
    gaps = np.diff(np.unique(values))
    if len(gaps) and (values == values.round()).all() and np.abs(values).max() < 1e12:
        step = float(np.gcd.reduce(gaps.astype(np.int64)))
        return step if step == 1 or step > rounding else 0.0
    gaps = gaps[gaps > rounding]
    if not len(gaps) or gaps.min() < max(FINEST_STEP * scale, 10 * rounding):
        return 0.0
    step = float(gaps.min())
    # Short gaps sharpen the step, until it is precise enough to count the long ones.
    for longest in (3, 100, np.inf):
        counted = gaps[gaps < longest * step]
        step = counted.sum() / (counted / step).round().sum()
    positions = (values - values.min()) / step
    is_on_grid = np.abs(positions - positions.round()).max() < 1e-3 + rounding / step
    return step if is_on_grid else 0.0


def _grid(values: Array, step: float) -> Grid:
    first, last = values.min(), values.max()
    starts_hard, ends_hard = (
        bool((np.abs(values - end) < step / 2).sum() >= MIN_EVIDENCE) for end in (first, last)
    )
    return Grid(first, last, float(step), starts_hard, ends_hard)
