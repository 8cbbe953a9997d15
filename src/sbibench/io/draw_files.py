"""Reads posterior draws from users' files, less the columns that are no parameters."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from sbibench.arrays import Array
from sbibench.errors import InputError
from sbibench.io import columns, file_formats
from sbibench.io.ambiguous_columns import is_ambiguous, is_parameter
from sbibench.io.matching import by_name, listed
from sbibench.io.tables import Table, parse_table
from sbibench.samples import checked_draws

MAX_DRAWS_BYTES = 500_000_000
_STAN_WARM_UP = re.compile(r"^(lp__,.*\n)((?:[^#\n].*\n)++)(?=# Adaptation terminated)", re.M)
_ARVIZ_COLUMN = re.compile(r"\(('(?P<group>\w+)', )?'(?P<name>[^']+)'.*\)")


@dataclass(frozen=True)
class Draws:
    table: Table  # (n, dim)
    weights: Array | None = None
    task: str = ""  # of a reference that leaves the names of its parameters to its task
    # Columns that were taken for a sampler's own, on no other sign than an ambiguous name.
    doubtful: dict[str, Array] = field(default_factory=dict)

    @property
    def values(self) -> Array:
        return self.table.values


def overlooked_parameters(draws: Draws, reference: Draws) -> list[str]:
    """The doubtful columns of both files that hold a parameter."""
    shared = set(map(columns.key, draws.doubtful))
    return [
        name
        for name, column in reference.doubtful.items()
        if columns.key(name) in shared and is_parameter(name, column, reference.values)
    ]


def report_left_out(path: Path, draws: Draws) -> None:
    if left_out := draws.table.left_out:
        logging.getLogger(__name__).warning("Left out of %s: %s", path, listed(left_out))


def read_draws(path: Path, reference: Draws | None = None, kept: Sequence[str] = ()) -> Draws:
    """One draw per row. What the `reference` has, or else what is `kept`, is a parameter."""
    parameters = reference.table.names if reference else kept

    def fits(table: Table) -> bool:
        width = _less_bookkeeping(table, parameters).values.shape[1]
        needed = reference.values.shape[1] if reference else width
        return needed in (width, width - len(columns.possible_index(table)))

    with file_formats.naming(path):
        suffix = path.suffix.lower()
        if suffix in file_formats.ARRAYS:
            draws = _from_arrays(file_formats.read_arrays(path, MAX_DRAWS_BYTES))
        elif suffix in file_formats.NETCDF:
            posterior = file_formats.read_netcdf(path, MAX_DRAWS_BYTES, "posterior")
            table = file_formats.posterior_columns(posterior)
            # ArviZ keeps a sampler's statistics in other groups, but not all that Stan derives.
            derived = (re.fullmatch(r"(.*__|log_lik|lprior)(\[.*)?", name) for name in table.names)
            draws = Draws(table.without({column for column, match in enumerate(derived) if match}))
        elif suffix in file_formats.PARQUET:
            frame = file_formats.read_parquet(path, MAX_DRAWS_BYTES)
            draws = _less_bookkeeping(file_formats.numeric_columns(frame), parameters)
        else:
            text = _less_warm_up(file_formats.read_text(path, MAX_DRAWS_BYTES))
            draws = _less_bookkeeping(parse_table(text, fits), parameters)
    table = draws.table
    if reference and (found := by_name(table.names, parameters)) and len(found) < len(table.names):
        table = table.take(found)
    values = checked_draws(table.values, f"draws in {path}")
    return replace(draws, table=replace(table, values=values))


def _less_warm_up(text: str) -> str:
    """CmdStan can save its warm-up above the draws. Blank lines keep the others' numbers."""
    if "# Adaptation terminated" not in text:
        return text
    return _STAN_WARM_UP.sub(lambda match: match[1] + re.sub(".+", "", match[2]), text)


def _from_arrays(archive: file_formats.Archive) -> Draws:
    values = archive.numbers(
        archive.name_of_main(("samples", "draws", "reference"), columns.WEIGHTS)
    )
    if values.ndim == 3:  # (chains, draws, parameters)
        values = values.reshape(-1, values.shape[2])
    stated = archive.arrays.get("parameter_names", archive.facts.get("parameter_names", ()))
    names = tuple(np.ravel(stated).astype(str).tolist())
    if names and len(names) != (values.shape[1] if values.ndim > 1 else 1):
        raise InputError(f"it has {len(names)} parameter_names for draws of shape {values.shape}.")
    weights = {
        name: archive.numbers(name)
        for name in archive.arrays
        # As a column, w is more often a parameter.
        if columns.WEIGHTS.fullmatch(name) or name == "w"
    }
    task = "" if "parameter_names" in archive.arrays else archive.facts.get("task", "")
    return Draws(Table(values, names), _only_weights(weights), task)


def _less_bookkeeping(table: Table, parameters: Sequence[str]) -> Draws:
    table = _with_plain_names(table)
    known = set(map(columns.key, parameters))
    others = {k: name for k, name in enumerate(table.names) if columns.key(name) not in known}
    weighing = {k for k, name in others.items() if columns.WEIGHTS.fullmatch(name)}
    if "lp__" in table.names:  # Stan weighs no draws, but R's `posterior` adds `.log_weight`
        weighing = {k for k in weighing if others[k].startswith(".")}
    own = (columns.named_indices(table) | columns.samplers_own(table)) & others.keys()
    weights = _only_weights({others[k]: table.values[:, k] for k in weighing})
    doubtful = {others[k]: table.values[:, k] for k in own | weighing if is_ambiguous(others[k])}
    statistics = (own | weighing) - columns.named_indices(table)
    if len(statistics) > len(doubtful):  # a sampler has written this file
        doubtful = {}
    return Draws(table.without(own | weighing), weights, doubtful=doubtful)


def _with_plain_names(table: Table) -> Table:
    """ArviZ's data frames have names such as `('posterior', 'theta[0]', 'label')`."""
    groups = [match and match["group"] for match in map(_ARVIZ_COLUMN.fullmatch, table.names)]
    table = table.without({k for k, group in enumerate(groups) if group not in (None, "posterior")})
    return replace(table, names=tuple(_ARVIZ_COLUMN.sub(r"\g<name>", name) for name in table.names))


def _only_weights(candidates: dict[str, Array]) -> Array | None:
    if len(candidates) > 1:
        raise InputError(f"it holds more than one set of weights: {', '.join(candidates)}.")
    if not candidates:
        return None
    [(name, weights)] = candidates.items()
    match = columns.WEIGHTS.fullmatch(name)
    return np.exp(weights - weights.max()) if match and match["log"] else weights
