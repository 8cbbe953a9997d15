"""Reruns random fits of the shipped leaderboard, and shows how far their scores and times move.

`--other-kernels` keeps the libraries from AVX-512. Where the processor has it, they then round as
they would on another machine. Further options go to `sbibench run`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from _shared import show

from sbibench.arrays import stream
from sbibench.report.leaderboard import compute_seconds
from sbibench.report.results import CELL, read_run
from sbibench.runner.config import BASELINES, LEADERBOARD_PRESET, complete, preset_file, read_config
from sbibench.runner.plan import Plan

OTHER_KERNELS = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_CBWR": "COMPATIBLE",
    "OPENBLAS_CORETYPE": "Haswell",
    "NUMBA_CPU_NAME": "generic",
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--other-kernels", action="store_true")
parser.add_argument("--fits", type=int, default=1, help="per method")
parser.add_argument("--budget", type=int, default=1000)
arguments, options = parser.parse_known_args()

shipped = read_run(BASELINES)
scores = shipped.scores.query("status == 'ok' and budget == @arguments.budget")
fits = scores[CELL[:4]].drop_duplicates().groupby("method")
grid_of = Plan(complete(read_config(preset_file(LEADERBOARD_PRESET)))).grid_of
grids = [
    dict(zip(("tasks", "methods", "budgets", "seeds"), cell, strict=True))
    | {key: grid_of[tuple(cell)][key] for key in ("metrics", "num_test_pairs")}
    for cell in fits.sample(arguments.fits, random_state=stream("reproduce")).values.tolist()
]
with tempfile.TemporaryDirectory() as folder:
    config = {"grids": grids, "observations": [1, 2, 3], "observation_set": "sbibm", "out": folder}
    (file := Path(folder, "cells.yaml")).write_text(json.dumps(config))
    run = subprocess.run(
        [sys.executable, "-m", "sbibench", "run", "--config", file, *options],
        env=os.environ | (OTHER_KERNELS if arguments.other_kernels else {}),
        check=False,
        capture_output=True,
        text=True,
    )
    if run.returncode:
        sys.exit(run.stderr)
    rerun = read_run(Path(folder))

both = rerun.scores.merge(scores, on=[*CELL, "metric"])
change = (both.value_x - both.value_y).abs()
for key in ("metric", "method"):
    rows = [
        [name, len(own), (own == 0).sum(), own.median(), own.max()]
        for name, own in change[(both.metric == "c2st") | (key == "metric")].groupby(both[key])
    ]
    show(rows, [key, "scores", "equal", "median change", "largest"])
ratios = (compute_seconds(rerun).seconds / compute_seconds(shipped).seconds).dropna()
show(ratios.groupby("method").median().items(), ["method", "time, over the shipped time"])
