"""Wall time of each feature through each interface, on a small and a large input."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _shared import show

import numpy as np

import sbibench.api as sb
from sbibench.folders import WORKFLOW
from sbibench.runner.config import BASELINES

# A task, a budget, and a number of draws.
SIZES = {"small": ("projectile", 500, 1000), "large": ("bernoulli_glm_raw", 30_000, 100_000)}
rows = {}


def measure(name, function, *args, **kwargs):
    start = time.perf_counter()
    result = function(*args, **kwargs)
    rows.setdefault(name, []).append(time.perf_counter() - start)
    return result


def command(name, line, program="sbibench"):
    words = [sys.executable, "-m", program, *line.split()]
    measure(name, subprocess.run, words, check=True, capture_output=True)


def from_python(task, x_o, budget, num_draws):
    reference = measure("`sb.reference`", sb.reference, task, x_o)
    jana = measure("`sb.fit`, jana", sb.fit, "jana", task, budget)
    measure("`sb.save`", sb.save, jana, "jana.npz")
    measure("`sb.load`", sb.load, "jana.npz", task)
    posterior = measure("`sb.sample`", sb.sample, jana, x_o, num_draws)
    measure("`sb.score`", sb.score, posterior, reference)
    measure("`sb.plot`, saved", lambda: sb.plot(posterior, reference).savefig("corner.png"))
    measure("`sb.evidence`", sb.evidence, jana, x_o, num_draws)
    measure("`sb.calibration`", sb.calibration, jana, True, num_draws // 100)
    measure("`sb.out_of_simulation`", sb.out_of_simulation, jana, x_o)
    measure("`sb.likelihood_ratio`", sb.likelihood_ratio, jana, x_o)
    return posterior.draws


def from_a_shell(name, budget):
    command("`sbibench reference`", f"reference {name} --x-o x_o.csv --out reference.npz")
    command("`sbibench score`", "score draws.csv --reference reference.npz")
    grid = f"tasks={name} methods=npe budgets={budget}"
    options = " ".join(f"--{setting}" for setting in grid.split())
    command("`sbibench run`, npe", f"run {options} --cores 2")
    command("The same, with nothing to do", f"run {options} --cores 2")
    snakefile = WORKFLOW / "Snakefile"
    command(
        "The same grid by `snakemake`",
        f"--snakefile {snakefile} --cores 2 --config {grid} out=plain",
        "snakemake",
    )


for size, (name, budget, num_draws) in SIZES.items():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        task = sb.load_task(name)
        x_o = sb.simulate(task, 1)[1]
        np.savetxt("x_o.csv", x_o, delimiter=",")
        np.savetxt("draws.csv", from_python(task, x_o, budget, num_draws), delimiter=",")
        from_a_shell(name, budget)
        source = Path("plain") if size == "small" else BASELINES
        command("`sbibench report`, of that run or the leaderboard", f"report {source} --out paper")
        command("`sbibench check task`", f"check task {name}")
show([[name, *seconds] for name, seconds in rows.items()], ["", *SIZES], ".1f")
