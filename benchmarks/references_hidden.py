"""References of generated targets that hide 15 to 50% of their mass in narrow modes.

A certified reference is wrong if its log evidence is off by more than 0.05, or the mass of a mode
by more than 0.02. It is made from the observation alone, as for a user's file.
"""

import argparse

from _shared import show, timed

import numpy as np
import pandas as pd
from _hidden_modes import generated

from sbibench.arrays import stream
from sbibench.errors import BenchmarkError
from sbibench.reference import certified_reference


def examine(series, number):
    row, task = generated(number, stream("hidden modes", series, number))
    try:
        (solution, _), seconds = timed(certified_reference, task, task.x_o, stream(series, number))
    except BenchmarkError as refusal:
        print(number, row, refusal, flush=True)
        return row | {"certified": False, "wrong": False}
    evidence = abs(solution.log_evidence - task.log_evidence)
    mass = np.abs(task.shares(solution.draws) - task.masses).max()
    if wrong := evidence > 0.05 or mass > 0.02:
        print(number, row, f"is wrong by {evidence:.3f} nats and a mass of {mass:.3f};",
              f"the branches have the chances {task.chances.round(4)}", flush=True)  # fmt: skip
    errors = {"evidence": evidence, "mass": mass}
    return row | {"certified": True, "wrong": wrong, "seconds": seconds} | errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--series", default="final", help="another name gives other targets")
    arguments = parser.parse_args()
    table = pd.DataFrame([examine(arguments.series, number) for number in range(arguments.count)])
    columns = {
        "targets": ("wrong", "size"),
        "certified": ("certified", "sum"),
        "wrongly": ("wrong", "sum"),
        "largest evidence error": ("evidence", "max"),
        "largest mass error": ("mass", "max"),
        "median (s)": ("seconds", "median"),
    }
    for grouping in ("shape", "noise", "dim", "all"):
        groups = table.assign(all="all").groupby(grouping, sort=grouping == "dim")
        show(groups.agg(**columns).reset_index().values.tolist(), [grouping, *columns], ".2g")
