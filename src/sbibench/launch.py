"""What the Snakefile does besides declaring rules: plan, clear stale reports, and sum up."""

import fcntl
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sbibench.config import complete, read_config
from sbibench.errors import BenchmarkError
from sbibench.folders import PROJECT_VARIABLE, project_folder
from sbibench.jobs import CONFIG, FIGURE_LIST, LEADERBOARD, RUNS, SCORES, log_file
from sbibench.jobs._shared import task_of
from sbibench.plan import Plan
from sbibench.user_files import read_observation

TABLES = [SCORES, RUNS, LEADERBOARD, CONFIG]


def plan_run(config_files: list[str], overrides: Mapping[str, Any]) -> Plan:
    """Exits with one message if the configuration cannot be run."""
    os.environ[PROJECT_VARIABLE] = str(project_folder())
    try:
        given: dict[str, Any] = {}
        for path in map(Path, config_files):  # read again, since Snakemake takes `1:5` for 65
            given |= {"out": f"results/{path.stem}"} | read_config(path)
        plan = Plan(complete(given | dict(overrides)))
        _check_tasks(plan)
    except (BenchmarkError, OSError) as error:
        sys.exit(f"sbibench: {error}")
    return plan


def _check_tasks(plan: Plan) -> None:
    """Loads a task only if the user has given it settings or data, since that imports torch."""
    for job in plan.jobs.values():
        spec = job.spec
        given = spec["kind"] == "reference" and ("file" in spec or spec["task"]["settings"])
        if given and not Path(plan.config["out"], job.output).exists():
            task = task_of(spec)
            if "file" in spec:
                read_observation(Path(spec["file"]), task)


def lock_folder() -> None:
    """Until this process ends, however it ends."""
    Path("arrays").mkdir(exist_ok=True)
    try:
        fcntl.flock(os.open("arrays/lock", os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(f"sbibench: another run is writing to {Path.cwd()}.")


def clear_report(plan: Plan) -> None:
    """An earlier run's tables, figures and failures must not pass as this one's."""
    figures = FIGURE_LIST.read_text("utf-8").splitlines() if FIGURE_LIST.exists() else []
    for path in [*map(Path, TABLES + figures), *Path("arrays").glob("report.*.done")]:
        path.unlink(missing_ok=True)
    FIGURE_LIST.write_text("")
    for output in plan.jobs:
        log_file(output).unlink(missing_ok=True)


def claim_folder() -> None:
    """Exits if the working folder has files of the report's names that no run wrote."""
    taken = [name for name in (*TABLES, "figures") if Path(name).exists()]
    if taken and not FIGURE_LIST.exists():
        sys.exit(
            f"sbibench: {Path.cwd()} holds {', '.join(taken)}, but not from a run. "
            "Choose another `out`, so that nothing is overwritten."
        )


def print_summary() -> None:
    if Path(LEADERBOARD).exists():  # not if the user has asked for other targets
        print(Path(LEADERBOARD).read_text("utf-8"))
        print(
            f"Results are in {Path.cwd()}: {SCORES}, {RUNS}, {LEADERBOARD} and figures/", flush=True
        )


def report_failures(plan: Plan) -> None:
    # Here, since pandas and matplotlib load slowly.
    from sbibench.report import write_report
    from sbibench.report.results import Results

    write_report(Results(plan, Path()))
    print_summary()
    print("There are failures; scores.csv gives the reasons. The same command retries failed jobs.")
