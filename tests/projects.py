"""A user's folder, in which the real command runs."""

import json
import subprocess
import sys
from importlib import import_module

import pandas as pd

from sbibench.folders import plugin_folders
from sbibench.runner.execute import compute
from sbibench.runner.steps import Context

COMMAND = [sys.executable, "-m", "sbibench"]
RUN = [*COMMAND, "run", "--config", "grid.yaml"]
TINY = {
    "tasks": "two_moons",
    "metrics": "mmd",
    "budgets": 100,
    "observations": 1,
    "num_draws": 200,
    "num_test_pairs": 0,
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def run(folder, config, *options, **popen):
    write(folder, {"grid.yaml": json.dumps(config)})
    return subprocess.run(
        [*RUN, *options], cwd=folder, capture_output=True, text=True, check=False, **popen
    )


def compute_here(plan):
    """All jobs in this process, which spares Snakemake and sees what a test has patched."""
    context = Context(plan.folder)
    for job in plan.jobs.values():
        compute(job, context)


def scores(folder):
    return pd.read_csv(folder / "results/grid/scores.csv", dtype={"observation": str})


def stamps(folder):
    arrays = folder / "results/grid/arrays"
    return {path.relative_to(arrays): path.stat().st_mtime_ns for path in arrays.rglob("*.npz")}


def method_file(fit="pass", draws="problem.prior.sample(num_draws, rng)", extra=""):
    return f"""
import ctypes, os, signal, time
from pathlib import Path
import numpy as np
from sbibench.method import Posterior, method

@method(amortized=True)
def fit(problem):
    {fit}
    return lambda x_o, num_draws, rng: Posterior({draws}, {extra})
"""


def enter(folder, monkeypatch):
    """Has this process find the plug-ins in `folder`, which it otherwise settles only once."""
    packages = {name: import_module(f"sbibench.{name}") for name in ("tasks", "methods", "metrics")}
    monkeypatch.chdir(folder)
    for name, package in packages.items():
        monkeypatch.setattr(package, "__path__", list(map(str, plugin_folders(name))))
