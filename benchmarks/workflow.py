"""What the command line and the workflow cost, apart from the science.

The overhead is what a run takes beyond the same jobs in one process that has imported everything.
Both use one core, since two busy cores slow each other.
"""

import importlib
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from _shared import show, timed

from sbibench.jobs.__main__ import compute
from sbibench.plan import Plan
from sbibench.report import write_run
from sbibench.report.collect import collect
from sbibench.runner.config import complete

GRID = {"tasks": "slcp", "methods": "npe,nle,nre,snle", "budgets": "10000"}


def seconds(*arguments):
    """The processor time of the command, with all that it starts."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "sbibench", *arguments], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def science(plan):
    for output, job in plan.jobs.items():
        compute(job.spec | {"output": output})
    write_run(collect(plan, Path()), plan.config)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    rows = [
        [f"`sbibench {command}`", seconds(*command.split())]
        for command in ("--help", "list", "run --preset full -- --dry-run")
    ]
    whole = seconds("run", "--cores=1", *(f"--{key}={value}" for key, value in GRID.items()))
    plan = Plan(complete(GRID))
    for job in plan.jobs.values():
        for module in job.spec["modules"]:
            importlib.import_module(module)
    work = timed(science, plan)[1]
    rows += [["A grid at 10⁴", whole], ["Its jobs, in one process", work]]
    show(rows, ["command", "seconds"], ".2f")
    print(f"Overhead: {1 - work / whole:.0%}")
