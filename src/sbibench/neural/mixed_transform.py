"""`DataTransform` for columns of different measures. Each value owns an interval of the line.

A continuous value's interval is so short that its mass is its density times its length.
"""

from collections.abc import Sequence

import numpy as np

from sbibench.arrays import Array, stream
from sbibench.data.measure import MAX_VALUES, Atoms, Grid, Measure
from sbibench.transforms import DataTransform

HALF_LENGTH = 1e-6  # of a continuous value's interval


class MixedTransform:
    """Arrays are (..., columns). `log_det` (...) turns the intervals' mass into the likelihood."""

    def __init__(self, measures: Sequence[Measure], points: Array, declared: str) -> None:
        self.columns = [
            _OnGrid(measure, values, may_be_negative=declared == "real")
            if isinstance(measure, Grid)
            else _WithAtoms(measure, is_positive=declared == "positive")
            for measure, values in zip(measures, points.T, strict=True)
        ]

    def forward(self, x: Array) -> Array:
        return np.stack([part.forward(x[..., k]) for k, part in enumerate(self.columns)], -1)

    def inverse(self, y: Array) -> Array:
        return np.stack([part.inverse(y[..., k]) for k, part in enumerate(self.columns)], -1)

    def cell(self, x: Array) -> tuple[Array, Array]:
        low, high = np.stack([part.cell(x[..., k]) for k, part in enumerate(self.columns)], -1)
        return low, high

    def log_det(self, x: Array) -> Array:
        return np.sum([part.log_det(x[..., k]) for k, part in enumerate(self.columns)], 0)


class _Scaled:
    """One column's `DataTransform`, on arrays of any shape."""

    def __init__(self, examples: Array, is_positive: bool) -> None:
        self.transform = DataTransform.fit("positive" if is_positive else "real", examples, 1)

    def forward(self, x: Array) -> Array:
        return self.transform.forward(x.reshape(1, -1)).reshape(x.shape)

    def inverse(self, y: Array) -> Array:
        return self.transform.inverse(y.reshape(-1, 1)).reshape(y.shape)

    def log_det(self, x: Array) -> Array:
        return self.transform.log_det(x.reshape(-1, 1)).reshape(x.shape)


class _OnGrid:
    def __init__(self, grid: Grid, values: Array, may_be_negative: bool) -> None:
        self.grid = grid
        self.least = -np.inf if may_be_negative else grid.first  # of surrogate data
        # Spread over their cells, since the scaling is chosen for untied values.
        examples = values[:MAX_VALUES]
        jitter = stream("grid").uniform(-grid.step / 2, grid.step / 2, len(examples))
        self.scaled = _Scaled(examples + jitter, is_positive=False)

    def forward(self, x: Array) -> Array:
        return self.scaled.forward(self.grid.nearest(x))

    def inverse(self, y: Array) -> Array:
        return self.grid.nearest(self.scaled.inverse(y)).clip(self.least)

    def cell(self, x: Array) -> Array:
        grid, x = self.grid, self.grid.nearest(x)
        low, high = x - grid.step / 2, x + grid.step / 2
        return np.stack([
            np.where(grid.starts_hard & (low < grid.first), -np.inf, self.scaled.forward(low)),
            np.where(grid.ends_hard & (high > grid.last), np.inf, self.scaled.forward(high)),
        ])  # fmt: skip

    def log_det(self, x: Array) -> Array:
        return np.zeros(x.shape)


class _WithAtoms:
    """The line is cut at each atom, and an interval of length 1 is put in."""

    def __init__(self, atoms: Atoms, is_positive: bool) -> None:
        self.atoms, self.has_others = atoms.values, len(atoms.others) > 0
        examples = atoms.others if self.has_others else atoms.values
        self.scaled = _Scaled(stream("atoms").permutation(examples), is_positive)
        self.centres = self.forward(self.atoms)
        self.lows, self.highs = self.centres - 0.5, self.centres + 0.5
        # An atom at either end owns the whole tail, as the limit of a censored value does.
        self.lows[self.atoms == atoms.limits[0]] = -np.inf
        self.highs[self.atoms == atoms.limits[1]] = np.inf

    def forward(self, x: Array) -> Array:
        num_below = (self.atoms.searchsorted(x) + self.atoms.searchsorted(x, "right")) / 2
        stretch = self.scaled.forward(x) if self.has_others else 0.0
        return stretch + num_below - len(self.atoms) / 2

    def inverse(self, y: Array) -> Array:
        x = self.scaled.inverse(y - self.centres.searchsorted(y) + len(self.atoms) / 2)
        for atom, low, high in zip(self.atoms, self.lows, self.highs, strict=True):
            x = np.where((y >= low) & (y <= high), atom, x)
        return x

    def cell(self, x: Array) -> Array:
        cell = np.add.outer([-HALF_LENGTH, HALF_LENGTH], self.forward(x))
        for atom, low, high in zip(self.atoms, self.lows, self.highs, strict=True):
            cell[:, x == atom] = [[low], [high]]
        return cell

    def log_det(self, x: Array) -> Array:
        return np.where(np.isin(x, self.atoms), 0, self.scaled.log_det(x) - np.log(2 * HALF_LENGTH))
