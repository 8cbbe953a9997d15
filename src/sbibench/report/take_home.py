"""`sbibench draws`: one posterior of a run, as a file for other programs."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sbibench.errors import InputError, choose, spelling
from sbibench.io.storage import atomically
from sbibench.named_draws import as_arviz, as_pandas, names_or_numbers
from sbibench.plugins.settings import whole_number
from sbibench.report.results import CELL, Results, read_run
from sbibench.report.summary import is_file
from sbibench.report.table import as_text
from sbibench.runner.grid import observation_name

SUFFIXES = (".csv", ".npz", ".nc")


def write_draws(run: Path, wanted: Mapping[str, str | None], out: Path) -> str:
    """`wanted` has a value, or None, for each column of a cell. Returns what it has written."""
    if (suffix := out.suffix.lower()) not in SUFFIXES:
        raise InputError(f"--out must end in .csv, .npz or .nc, unlike {out}.")
    if out.exists():
        raise InputError(f"{out} exists already. Delete it, or choose another --out.")
    results = read_run(run)
    rows = _chosen(results, wanted)
    cell = ", ".join(f"{name} {getattr(rows[0], name)}" for name in CELL)
    if not (arrays := next(filter(None, map(results.arrays, rows)), None)):
        reasons = (row.note for row in rows if row.status in ("failed", "timeout"))
        reason = next(reasons, "only a run's own folder has them, in arrays/")
        raise InputError(f"There are no draws for {cell}: {reason}")
    draws = arrays["draws"]
    names = names_or_numbers(arrays["parameter_names"], draws.shape[1])
    with atomically(out) as partial:
        if suffix == ".csv":
            as_pandas(draws, list(map(as_text, names))).to_csv(partial, index=False)
        elif suffix == ".nc":
            as_arviz(draws, names).to_netcdf(partial, group="posterior", engine="h5netcdf")
        else:
            with partial.open("wb") as file:
                np.savez(file, draws=draws, parameter_names=names)
    return f"{len(draws):,} draws for {cell}"


def _chosen(results: Results, wanted: Mapping[str, str | None]) -> list[Any]:
    """The scores of one posterior."""
    scores = results.scores
    scores = scores[(scores.observation != "") & ~results.is_shipped(scores)]
    if scores.empty:
        raise InputError(
            "The run has drawn for no observation, since none of its metrics needs it."
        )
    for name in CELL:
        if (value := wanted[name]) is not None:
            choices = list(map(str, scores[name].unique()))
            scores = scores[scores[name].astype(str) == _meant(name, value, choices)]
    files = [name for name in scores.observation.unique() if is_file(name)]
    if len(files) == 1:
        scores = scores[scores.observation == files[0]]
    if open_choices := [name for name in CELL if scores[name].nunique() > 1]:
        listed = (f"--{name} {'|'.join(map(str, scores[name].unique()))}" for name in open_choices)
        raise InputError(f"Several posteriors fit. Choose with {', '.join(listed)}.")
    return list(scores.itertuples())


def _meant(name: str, value: str, choices: list[str]) -> str:
    """Takes 1e4 for a budget, and a file's path for its observation."""
    if name == "budget" and not value.isdigit():
        with suppress(ValueError):
            value = str(whole_number(value))
    of_file = observation_name(Path(value))
    if (
        name == "observation"
        and value not in choices
        and spelling(of_file) in map(spelling, choices)
    ):
        value = of_file
    return choose(name, value, choices)
