"""What the Snakefile does besides declaring rules: plan, clear stale reports, and sum up."""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sbibench.config import complete
from sbibench.errors import BenchmarkError
from sbibench.folders import PROJECT_VARIABLE, project_folder
from sbibench.jobs import log_file
from sbibench.plan import Plan
from sbibench.plugins import load_task
from sbibench.user_files import read_observation

TABLES = ["scores.csv", "runs.csv", "tables/leaderboard.md"]
FIGURE_FOLDERS = ["figures/budget", "figures/posterior", "figures/calibration"]


def plan_run(given: Mapping[str, Any], config_files: list[str]) -> Plan:
    """Exits with one message if the configuration cannot be run."""
    os.environ[PROJECT_VARIABLE] = str(project_folder())
    default = {"out": f"results/{Path(config_files[-1]).stem}"} if config_files else {}
    try:
        plan = Plan(complete(default | dict(given)))
        _check_tasks(plan)
    except BenchmarkError as error:
        sys.exit(f"sbibench: {error}")
    return plan


def _check_tasks(plan: Plan) -> None:
    """Loads a task only if the user has given it settings or data, since that imports torch."""
    for job in plan.jobs.values():
        spec = job.spec
        given = spec["kind"] == "reference" and ("file" in spec or spec["task"]["settings"])
        if given and not Path(plan.config["out"], job.output).exists():
            task = load_task(spec["task"]["name"], **spec["task"]["settings"])
            if "file" in spec:
                read_observation(Path(spec["file"]), task)


def clear_report(plan: Plan) -> None:
    """An earlier run's tables, figures and failures must not pass as this one's."""
    for path in [*map(Path, TABLES), *Path("arrays").glob("report.*.done")]:
        path.unlink(missing_ok=True)
    for folder in FIGURE_FOLDERS:
        shutil.rmtree(folder, ignore_errors=True)
    for output in plan.jobs:
        log_file(output).unlink(missing_ok=True)


def print_summary(plan: Plan) -> None:
    print(Path(TABLES[2]).read_text("utf-8"))
    print(f"Results are in {plan.config['out']}: {', '.join(TABLES)} and figures/", flush=True)


def report_failures(plan: Plan) -> None:
    from sbibench.report import write_report  # here, since pandas and matplotlib load slowly

    write_report(plan, Path())
    print_summary(plan)
    print("Some jobs failed; scores.csv gives the reasons. The same command retries only those.")
