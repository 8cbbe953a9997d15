"""Reads users' observations, draws and simulations from text, `.npy` and `.npz` files."""

import re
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
_WEIGHTS = re.compile(r"\.?(?P<log>log[ _.]?)?(importance[ _.]?)?weights?|(?P<short>log_?w)")
_BOOKKEEPING = re.compile(r"\.?(chain|draw|iteration)")
_THETA = re.compile(r"(theta|θ)[ _.\[]?\d*\]?")
_NUMBERED = re.compile(r"(\D*)(\d+)\]?")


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
    data, shape = task.data, task.data.shape

    def fits(table: Table) -> bool:
        return data.holds(table.values.squeeze().shape)

    def parse(text: str) -> Table:
        own = task.parse_observation(text)
        return parse_table(text, fits) if own is None else Table(own)

    with _naming(path):
        table = _read(path, MAX_OBSERVATION_BYTES, ("x_o", "x", "observation"), parse)[0]
        found = table.values.squeeze()
        if not fits(table):
            held = f"a table of shape {found.shape}" if found.ndim > 1 else f"{found.size} values"
            held += f", leaving out {table.skipped}" if table.skipped else ""
            needed = f"{data.sizes_in_words} in one row or column"
            needed += f", or {shape}" if len(shape) > 1 else ""
            raise InputError(f"it holds {held}; the task needs {needed}.")
        x_o = found.reshape(-1).astype(float)
        for names in (table.names, table.labels):
            if len(names) == len(x_o) and (order := _numbered_order(names)):
                x_o = x_o[order]
        task.check_observation(x_o)
    return x_o


def read_draws(path: Path) -> Draws:
    """One draw per row. Weights come from a column or an array such as `log_weights`."""
    with _naming(path):
        table, others = _read(path, MAX_DRAWS_BYTES, ("samples", "draws"))
        values, names = table.values, table.names
        if values.ndim == 3:  # (chains, draws, parameters)
            values = values.reshape(-1, values.shape[2])
        if "w" in others:  # as a column, w is more often a parameter
            others["weights"] = others.pop("w")
        if names:
            others = dict(zip(names, values.T, strict=True))
            kept = [
                k
                for k, name in enumerate(names)
                if not (_WEIGHTS.fullmatch(name) or _BOOKKEEPING.fullmatch(name))
            ]
            values, names = values[:, kept], tuple(names[k] for k in kept)
        if order := _numbered_order(names):
            values, names = values[:, order], ()
        weights = [
            np.exp(column - column.max()) if match["log"] or match["short"] else column
            for name in others
            if (match := _WEIGHTS.fullmatch(name))
            for column in [_real(others[name]).values]
        ]
        if len(weights) > 1:
            raise InputError("it holds more than one set of weights.")
    return Draws(checked_draws(values, f"draws in {path}"), weights[0] if weights else None, names)


def read_simulations(path: Path, parameter_names: tuple[str, ...]) -> tuple[Array, Array]:
    """θ (n, dim_theta) and x (n, dim_x): the arrays `theta` and `x`, or columns under a header."""
    with _naming(path):
        table, others = _read(path, MAX_DRAWS_BYTES, ("x",))
        if path.suffix == ".npz":
            if "theta" not in others:
                raise InputError("it needs the arrays `theta` and `x`.")
            theta, x = _real(others["theta"]).values, table.values
        else:
            theta, x = _split_columns(table, [name.lower() for name in parameter_names])
        if len(theta) != len(x):
            raise InputError(f"it has {len(theta):,} rows of parameters, but {len(x):,} of data.")
        return checked_draws(theta, "parameters"), x.reshape(len(x), -1).astype(float)


def _split_columns(table: Table, parameter_names: list[str]) -> tuple[Array, Array]:
    names = [name for name in table.names if not _BOOKKEEPING.fullmatch(name)]
    of_theta = [name for name in names if _THETA.fullmatch(name)]
    of_theta = [of_theta[k] for k in _numbered_order(tuple(of_theta))] or of_theta
    if parameter_names and set(parameter_names) <= set(names):
        of_theta = parameter_names
    of_x = [name for name in names if name not in of_theta]
    if not (of_theta and of_x) or len(set(names)) < len(names):
        raise InputError(
            "it needs a header of distinct names, with the parameters named as in "
            "`parameter_names` or theta1, theta2, …, and the data under any other names."
        )
    of_x = [of_x[k] for k in _numbered_order(tuple(of_x))] or of_x
    theta, x = (table.values[:, list(map(table.names.index, part))] for part in (of_theta, of_x))
    return theta, x


def _numbered_order(names: tuple[str, ...]) -> list[int]:
    """The order of names such as x2, x1, x10; empty for any other names."""
    matches = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    if (
        not len(set(names)) == len(names) == len(matches)
        or len({match[1] for match in matches}) != 1
    ):
        return []
    return sorted(range(len(names)), key=lambda position: int(matches[position][2]))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot use {path}: {error}") from error


def _read(
    path: Path,
    max_bytes: int,
    array_names: tuple[str, ...],
    parse: Callable[[str], Table] = parse_table,
) -> tuple[Table, dict[str, Array]]:
    """The file's main table, and the other arrays of an `.npz`."""
    suffix, size = path.suffix.lower(), path.stat().st_size
    if suffix == ".npz":
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > max_bytes:
        raise InputError(f"it holds {size / 1e6:,.0f} MB; the limit is {max_bytes / 1e6:.0f} MB.")
    if suffix == ".npy":
        with path.open("rb") as file:
            return _real(np.lib.format.read_array(file)), {}
    if suffix != ".npz":
        return parse(path.read_text("utf-8-sig", errors="replace")), {}
    with np.load(path) as archive:
        arrays = {name.lower(): archive[name] for name in archive.files}
    candidates = [name for name in array_names if name in arrays]
    candidates = candidates or [name for name in arrays if not _WEIGHTS.fullmatch(name)]
    if len(candidates) != 1:
        raise InputError(
            f"it holds the arrays {', '.join(arrays)}. Name one of them {array_names[0]!r}."
        )
    return _real(arrays.pop(candidates[0])), arrays


def _real(values: Array) -> Table:
    if values.dtype.kind not in "fiub":
        raise InputError(f"it holds {values.dtype} values, not real numbers.")
    return Table(values)
