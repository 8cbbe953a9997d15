"""What the Snakefile does besides declaring rules: plan, clear what is stale, and sum up."""

import fcntl
import gc
import os
import shutil
import sys
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from sbibench.batches import Schedule
from sbibench.errors import BenchmarkError, InputError
from sbibench.folders import PROJECT_VARIABLE, project_folder
from sbibench.io.storage import load
from sbibench.io.user_files import read_observation
from sbibench.jobs import (
    CONFIG,
    FIGURE_LIST,
    LEADERBOARD,
    PAGE,
    REPORT_NAMES,
    RUNS,
    SCORES,
    SCRATCH,
    TABLES,
    log_file,
)
from sbibench.jobs._shared import family_of, task_of
from sbibench.plan import Plan
from sbibench.runner.config import complete, overridden, read_run_config
from sbibench.source import content_digest

LOCK = Path("arrays/lock")
CONDA_FOLDER = platformdirs.user_cache_path("sbibench") / "conda"


def plan_run(config_files: list[str], overrides: Mapping[str, Any]) -> Plan:
    """Exits with one message if the configuration cannot be run."""
    gc.set_threshold(200_000)  # or a large grid spends its planning on collecting no garbage
    os.environ[PROJECT_VARIABLE] = str(project_folder())
    try:
        given: dict[str, Any] = {}
        for path in map(Path, config_files):  # read again, since Snakemake takes `1:5` for 65
            given |= read_run_config(path)
        plan = Plan(complete(overridden(given, overrides)))
        _check_tasks(plan)
        if plan.config["baselines"]:
            from sbibench.report.baselines import check_plan  # pandas loads slowly

            check_plan(plan)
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


def use_conda_if_needed(workflow: Any) -> None:
    """Snakemake ignores a rule's `conda:` unless asked, and once asked it always needs conda."""
    if needing := [rule.name for rule in workflow.rules if rule.conda_env]:
        if not shutil.which("conda"):
            sys.exit(f"sbibench: {', '.join(needing)} needs `conda`, which is not on the PATH.")
        from snakemake_interface_executor_plugins.settings import DeploymentMethod

        settings = workflow.deployment_settings
        settings.deployment_method = {*settings.deployment_method, DeploymentMethod.CONDA}
        # Shared by all runs and checks. An environment breaks if its folder is moved.
        settings.conda_prefix = settings.conda_prefix or CONDA_FOLDER


def claim_folder() -> None:
    """Exits if the working folder has files of the report's names that no run wrote."""
    taken = [name for name in REPORT_NAMES if Path(name).exists()]
    if taken and not (FIGURE_LIST.exists() or _is_our_config(Path(CONFIG))):
        sys.exit(
            f"sbibench: {Path.cwd()} holds {', '.join(taken)}, but not from a run. "
            "Choose another `out`, so that nothing is overwritten."
        )


def _is_our_config(path: Path) -> bool:
    return path.is_file() and b'"num_sequential_test_pairs"' in path.read_bytes()


def reopen_unfinished(schedule: Schedule) -> None:
    """Has Snakemake run again each batch that lacks a whole result, and then the report."""
    if not LOCK.exists():
        return
    with LOCK.open() as lock, suppress(BlockingIOError):  # a run that is going is left alone
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        report, reopened = Path(schedule.plan.report), False
        for mark, batch in schedule.batches.items():
            for job in batch.jobs:
                if not _is_whole(Path(job.output)):
                    Path(job.output).unlink(missing_ok=True)
                    Path(mark).unlink(missing_ok=True)
                    reopened = True
        if reopened or not _tables_are_whole(report):
            report.unlink(missing_ok=True)


def _is_whole(path: Path) -> bool:
    # Opened here, since `is_zipfile` would take a passing read error for damage.
    with suppress(FileNotFoundError), path.open("rb") as file:
        return zipfile.is_zipfile(file)
    return False


def _tables_are_whole(report: Path) -> bool:
    with suppress(InputError, FileNotFoundError):
        return load(report).facts == {name: content_digest(Path(name)) for name in TABLES}
    return False


def start(schedule: Schedule, forced_marks: Iterable[str]) -> None:
    """Takes the folder until this process ends, however it ends, and clears what is stale."""
    LOCK.parent.mkdir(exist_ok=True)
    try:
        fcntl.flock(os.open(LOCK, os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(f"sbibench: another run is writing to {Path.cwd()}.")
    figures = FIGURE_LIST.read_text("utf-8").splitlines() if FIGURE_LIST.exists() else []
    for path in [*map(Path, TABLES + figures), *Path("arrays").glob("report.*.done")]:
        path.unlink(missing_ok=True)
    FIGURE_LIST.write_text("")
    shutil.rmtree(SCRATCH, ignore_errors=True)

    marks = set(forced_marks)
    forced: set[str] = set()
    for output, job in schedule.plan.jobs.items():  # a job comes after its inputs
        log_file(output).unlink(missing_ok=True)
        if schedule.mark_of[output] in marks or forced.intersection(job.inputs):
            forced.add(output)
            for path in family_of(output):
                path.unlink()


def print_summary() -> None:
    if Path(LEADERBOARD).exists():  # not if the user has asked for other targets
        print(Path(LEADERBOARD).read_text("utf-8"))
        print(
            f"Results are in {Path.cwd()}: {PAGE}, {SCORES}, {RUNS}, tables/ and figures/",
            flush=True,
        )


def report_failures(plan: Plan) -> None:
    # Here, since pandas and matplotlib load slowly.
    from sbibench.report import write_run
    from sbibench.report.collect import collect

    try:
        write_run(collect(plan, Path()), plan.config)
    except OSError as error:
        sys.exit(f"sbibench: cannot write the report to {Path.cwd()}: {error.strerror}.")
    except BenchmarkError as error:
        print(f"sbibench: {error}", file=sys.stderr)
    print_summary()
    print(
        "There are failures; scores.csv gives the reasons. The same command retries those that "
        "name a log or never started."
    )
