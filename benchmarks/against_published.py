"""`c2st_sbibm` of the suite's methods, beside that of Lueckmann et al. (2021) on equal cells.

It reads the draws of `sbibench run --preset published --metrics distinct_share`, and the paper's
results files (`main_paper.csv`, then the rerun of `gaussian_mixture`, from sbi-benchmark/results).
`c2st_sbibm` is a mean over five folds, which take two minutes in ten dimensions. `--folds` scores
only the first ones, which adds noise and no bias. Scores are kept, so a later call adds folds.
"""

import argparse
import json
from pathlib import Path

from _shared import show

import numpy as np
import pandas as pd

from sbibench.arrays import stream
from sbibench.io.storage import load
from sbibench.metrics.c2st_sbibm import fold_accuracies
from sbibench.report.lueckmann import read_published

CELL = ["task", "method", "budget", "observation"]


def cells(folder):
    """Each cell of the run, with its draws and its reference's."""
    for run in pd.read_csv(folder / "runs.csv").itertuples():
        fit = load(folder / run.file)
        for name in filter(str.isdigit, fit.facts["notes"]):
            (path,) = (folder / "arrays/reference" / run.task).glob(f"{name}.*.npz")
            cell = run.task, run.method, int(run.budget), name
            yield cell, fit.part(name)["draws"], load(path).arrays["reference"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("published", nargs="+", type=Path, help="later files replace earlier rows")
    parser.add_argument("--folds", type=int, default=5)
    arguments = parser.parse_args()
    ours = {}
    for cell, draws, reference in cells(arguments.run):
        accuracies = []
        for fold in range(5):
            kept = arguments.run / "folds" / "-".join(map(str, [*cell, fold]))
            if fold < arguments.folds and not kept.exists():
                value = fold_accuracies(
                    draws, reference, stream(*cell[:3], int(cell[3])), slice(fold, fold + 1)
                )
                kept.parent.mkdir(exist_ok=True)
                kept.write_text(json.dumps(value.item()))
            accuracies += [json.loads(kept.read_text())] if kept.exists() else []
        ours[cell] = {"ours": np.mean(accuracies), "folds": len(accuracies)}
    table = pd.DataFrame(ours).T.rename_axis(CELL)
    table["published"] = read_published(arguments.published).set_index(CELL).value
    means = table.groupby(["method", "budget"], sort=False).mean(skipna=False)
    means["excess lower by"] = 1 - (means.ours - 0.5) / (means.published - 0.5)
    show(means.reset_index(), "keys", ".3f")
    by_task = table.groupby(["task", "budget", "method"], sort=False).mean()
    pairs = by_task.ours.map("{:.2f}".format) + by_task.published.map(" / {:.2f}".format)
    show(pairs.unstack(sort=False).reset_index(), "keys")


if __name__ == "__main__":
    main()
