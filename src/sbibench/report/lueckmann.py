"""Sets the results of Lueckmann et al. (2021) beside `c2st_sbibm`, the one shared metric."""

import csv
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from sbibench.errors import InputError
from sbibench.report.results import CELL, Results

METRIC = "c2st_sbibm"
COLUMNS = ["task", "num_simulations", "num_observation", "algorithm", "c2st"]
BUDGETS = {text: 10**k for k, power in enumerate("³⁴⁵", 3) for text in (f"10{power}", str(10**k))}
AMORTIZED, SEQUENTIAL = ("rej_abc", "npe", "nle", "nre"), ("smc_abc", "snpe", "snle", "snre")
RERUN_TASK = "gaussian_mixture"  # its rows in the main file are from a faulty simulator
MAX_BYTES = 20_000_000


def with_published(results: Results, paths: Sequence[Path]) -> Results:
    """Adds methods such as `npe_2021`, on the run's own cells. Later files replace earlier rows."""
    if not paths:
        return results
    shared = [
        (label, name)
        for label, task in results.manifest["tasks"].items()
        for name, (origin, _) in task.get("observations", {}).items()
        if origin == "sbibm"
    ]
    own = results.scores.loc[results.scores.metric == METRIC, ["task", "budget", "observation"]]
    own = own.drop_duplicates().merge(
        pd.DataFrame(shared, columns=["task", "observation"], dtype=str)
    )
    rows = read_published(paths).merge(own)
    if rows.empty:
        raise InputError(
            f"The published results compare only with {METRIC} at their budgets and on their "
            f"observations. Run with `--metrics {METRIC} --observation-set sbibm`."
        )
    methods = {
        f"{name}_2021": {
            "name": "",
            "settings": {},
            "version": "2021",
            "amortized": name in AMORTIZED,
        }
        for name in rows.method.unique()
    }
    rows = rows.assign(
        method=rows.method + "_2021", metric=METRIC, status="ok", note="Lueckmann et al. (2021)"
    )
    scores = pd.concat([results.scores, rows], ignore_index=True).drop_duplicates(
        [*CELL, "metric"], keep="last"
    )
    return Results(
        scores, results.runs, results.manifest | {"methods": results.manifest["methods"] | methods}
    )


def read_published(paths: Sequence[Path]) -> pd.DataFrame:
    """The columns of a cell, and its `value`."""
    return pd.concat(map(_read, paths)).drop_duplicates(CELL, keep="last")


def _read(path: Path) -> pd.DataFrame:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES / 1e6:.0f} MB, unlike the published results.")
    lines = path.read_text("utf-8-sig", errors="replace").lower().splitlines()
    start = next((k for k, line in enumerate(lines) if all(name in line for name in COLUMNS)), None)
    if start is None:
        raise InputError(f"{path} needs a header with the columns {', '.join(COLUMNS)}.")
    reader = csv.reader(
        lines[start:], delimiter=max(",;\t|", key=lines[start].count), skipinitialspace=True
    )
    names, rows = [name.strip() for name in next(reader)], []
    for fields in filter(lambda fields: "".join(fields).strip(), reader):
        try:
            task, budget, observation, method, value = (
                fields[names.index(name)].strip() for name in COLUMNS
            )
            accuracy = float(value.replace(",", "."))
            if (method := method.replace("-", "_")) not in AMORTIZED + SEQUENTIAL:
                raise ValueError(f"they have no algorithm {method!r}")
            rows.append([task, method, BUDGETS[budget], 0, str(int(observation)), accuracy])
            if not 0 <= accuracy <= 1 or any(fields[len(names) :]):
                raise ValueError(value)
        except (ValueError, KeyError, IndexError) as error:
            raise InputError(
                f"Line {start + reader.line_num} of {path} is no row of the published results "
                f"({error})."
            ) from error
    table = pd.DataFrame(rows, columns=[*CELL, "value"])
    # The rerun's file has that task alone.
    return table if table.task.nunique() == 1 else table[table.task != RERUN_TASK]
