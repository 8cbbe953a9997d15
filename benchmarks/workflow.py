"""What the command line and the workflow cost, apart from the science, in wall seconds.

`python benchmarks/workflow.py [CHECKOUT…]` measures this checkout, and others beside it. A run's
overhead is what it takes beyond its science: the same reference, fit, draws and score, and the same
report, in a process that has imported everything.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _shared import show

CELL = "--tasks projectile --methods npe --metrics c2st --budgets 500 --observations 1"
SCIENCE = """
import sys, time
import sbibench.api as sb
from sbibench.cli import main

def science():
    task = sb.load_task("projectile")
    x_o = sb.simulate(task, 1)[1][0]
    sb.score(sb.sample(sb.fit("npe", task, 500), x_o), sb.reference(task, x_o), "c2st")
    main(["report", "results/quick", "--out", "report"])

science()
start = time.perf_counter()
science()
print(time.perf_counter() - start)
"""
REPEATS = 3


def measured(checkout):
    def python(*arguments):
        start = time.perf_counter()
        printed = subprocess.run(
            [sys.executable, *arguments], cwd=folder, check=True, capture_output=True, text=True,
            env=os.environ | {"PYTHONPATH": str(checkout / "src")},
        ).stdout  # fmt: skip
        return time.perf_counter() - start, printed

    def seconds(command):
        return python("-m", "sbibench", *command.split())[0]

    with tempfile.TemporaryDirectory() as folder:
        run = seconds(f"run {CELL}")
        science = float(python("-c", SCIENCE)[1].split()[-1])
        return {
            "`sbibench list`": seconds("list"),
            "A dry run of the `full` preset": seconds("run --preset full -- --dry-run"),
            "A run of one cell": run,
            "Its science": science,
            "Its overhead": run - science,
            "The same run again": seconds(f"run {CELL}"),
        }


checkouts = [Path(__file__).parents[1].resolve(), *(Path(path).resolve() for path in sys.argv[1:])]
rounds = [list(map(measured, checkouts)) for _ in range(REPEATS)]
rows = [
    [name, *(statistics.median(each[k][name] for each in rounds) for k in range(len(checkouts)))]
    for name in rounds[0][0]
]
show(rows, ["", *(checkout.name for checkout in checkouts)], ".2f")
