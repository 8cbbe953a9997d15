"""Reads users' observations and draws from text, `.npy` and `.npz` files."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sbibench.arrays import Array
from sbibench.errors import InputError
from sbibench.samples import checked_draws
from sbibench.tables import Table, parse_table

if TYPE_CHECKING:
    from sbibench.task import Task

MAX_DRAWS_BYTES = 500_000_000
MAX_OBSERVATION_BYTES = 10_000_000
WEIGHT_NAMES = {"weight", "weights"}
LOG_WEIGHT_NAMES = {"log_weight", "log_weights"}
BOOKKEEPING_NAMES = {"chain", "draw", "iteration", ".chain", ".draw", ".iteration"}


@dataclass(frozen=True)
class Draws:
    values: Array  # (n, dim)
    weights: Array | None
    names: tuple[str, ...]

    def in_order_of(self, other: "Draws") -> Array:
        """The values, with the columns matched by name where both files name them."""
        if self.names == other.names:
            return self.values
        if sorted(self.names) == sorted(other.names) and len(set(self.names)) == len(self.names):
            return self.values[:, [self.names.index(name) for name in other.names]]
        for position, name in enumerate(self.names):
            if name in other.names and other.names.index(name) != position:
                raise InputError(
                    f"The columns do not match: {', '.join(self.names)} in the draws, but "
                    f"{', '.join(other.names)} in the reference."
                )
        return self.values


def read_observation(path: Path, task: "Task") -> Array:
    """One checked data set (dim_x,), from a row, a column or a table of the data's shape."""
    shape, size = task.data.shape, task.data.dim

    def fits(table: Table) -> bool:
        return table.values.squeeze().shape in ((size,), shape) or table.values.size == size == 1

    with _naming(path):
        table = _read(path, MAX_OBSERVATION_BYTES, ("x_o", "x", "observation"), fits)[0]
        found = table.values.squeeze()
        if found.ndim > 1 and not fits(table):
            needed = f"one row or column of {size}" + (f", or {shape}" if len(shape) > 1 else "")
            raise InputError(f"it holds a table of shape {found.shape}; the task needs {needed}.")
        if not fits(table):
            raise InputError(f"it holds {found.size} values; the task needs {size}.")
        x_o = found.reshape(-1).astype(float)
        task.check_observation(x_o)
    return x_o


def read_draws(path: Path) -> Draws:
    """One draw per row. Weights come from a column or an array named `weights` or `log_weights`."""
    with _naming(path):
        table, named = _read(path, MAX_DRAWS_BYTES, ("samples", "draws"), lambda table: True)
    values, names = table.values, table.names
    if names:
        named = dict(zip(names, values.T, strict=True))
        kept = ~np.isin(names, [*WEIGHT_NAMES, *LOG_WEIGHT_NAMES, *BOOKKEEPING_NAMES])
        values, names = values[:, kept], tuple(np.array(names)[kept].tolist())
    if values.ndim == 3:  # (chains, draws, parameters)
        values = values.reshape(-1, values.shape[2])
    weights = [named[name] for name in WEIGHT_NAMES & named.keys()]
    weights += [np.exp(named[name] - named[name].max()) for name in LOG_WEIGHT_NAMES & named.keys()]
    if len(weights) > 1:
        raise InputError(f"{path} holds more than one set of weights.")
    return Draws(checked_draws(values, f"draws in {path}"), weights[0] if weights else None, names)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot use {path}: {error}") from error


def _read(
    path: Path, max_bytes: int, array_names: tuple[str, ...], fits: Callable[[Table], bool]
) -> tuple[Table, dict[str, Array]]:
    """The file's main table, and any weights that an `.npz` holds beside it."""
    suffix, size = path.suffix.lower(), path.stat().st_size
    if suffix == ".npz":
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > max_bytes:
        raise InputError(f"it holds {size / 1e6:,.0f} MB; the limit is {max_bytes / 1e6:.0f} MB.")
    if suffix == ".npy":
        return _real(np.load(path)), {}
    if suffix != ".npz":
        return parse_table(path.read_text("utf-8-sig", errors="replace"), fits), {}
    with np.load(path) as file:
        names = {name.lower(): name for name in file.files}
        weights = {
            key: file[names.pop(key)] for key in (WEIGHT_NAMES | LOG_WEIGHT_NAMES) & set(names)
        }
        candidates = [name for name in array_names if name in names] or list(names)
        if len(candidates) != 1:
            raise InputError(
                f"it holds the arrays {', '.join(file.files)}. Name one of them {array_names[0]!r}."
            )
        return _real(file[names[candidates[0]]]), weights


def _real(values: Array) -> Table:
    if values.dtype.kind not in "fiub":
        raise InputError(f"it holds {values.dtype} values, not real numbers.")
    return Table(values)
