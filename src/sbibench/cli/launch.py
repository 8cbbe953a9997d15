"""What the Snakefile does besides declaring rules: plan a run, begin it, and end it."""

import fcntl
import gc
import json
import os
import shutil
import signal
import sys
import zipfile
from collections.abc import Mapping
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

import platformdirs

from sbibench.cli.console import Monitor, print_summary, say
from sbibench.errors import BenchmarkError
from sbibench.folders import PACKAGE, PROJECT_VARIABLE, plugin_folders, project_folder
from sbibench.io import layout
from sbibench.io.digests import content_digest, digest
from sbibench.plugins.versions import version
from sbibench.runner import supervisor
from sbibench.runner.config import BASELINES, complete, overridden, read_run_config
from sbibench.runner.execute import is_made, warm_up
from sbibench.runner.jobs import Draws, Fit, Job
from sbibench.runner.plan import Plan
from sbibench.runner.schedule import Schedule

CONDA_FOLDER = platformdirs.user_cache_path("sbibench") / "conda"


def plan_run(config_files: list[str], overrides: Mapping[str, Any]) -> Plan:
    """Exits with one message if the configuration cannot be run. It changes no file."""
    gc.set_threshold(200_000)  # or a large grid spends its planning on collecting no garbage
    os.environ[PROJECT_VARIABLE] = str(project_folder())
    try:
        given: dict[str, Any] = {}
        for path in map(Path, config_files):  # read again, since Snakemake takes `1:5` for 65
            given |= read_run_config(path)
        with chdir(project_folder()):
            plan = Plan(complete(overridden(given, overrides)))
        if plan.config["baselines"]:
            import_module("sbibench.report.baselines").check_plan(plan)  # pandas loads slowly
    except (BenchmarkError, OSError) as error:
        sys.exit(f"sbibench: {error}")
    taken = [name for name in layout.REPORT_NAMES if (plan.folder / name).exists()]
    if taken and not (plan.folder / layout.REPORT_FILES).exists():
        sys.exit(
            f"sbibench: {plan.folder} holds {', '.join(taken)}, but not from a run. "
            "Choose another `out`, so that nothing is overwritten."
        )
    return plan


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


def discard_damaged(folder: Path) -> None:
    """Such a file is from a bad copy or disk, or stood in for a failure in a killed run."""
    for path in (folder / layout.ARRAYS).rglob("[!.]*.npz"):
        with path.open("rb") as file:  # or `is_zipfile` would take a passing error for damage
            if not zipfile.is_zipfile(file):
                path.unlink()


class Run:
    """One invocation of Snakemake, from inside the run's folder."""

    has_started = False

    def __init__(self, schedule: Schedule, workflow: Any) -> None:
        self.schedule, self.plan, self.workflow = schedule, schedule.plan, workflow
        self.has_reported, self.fault = False, ""

    def stamp(self) -> str:
        """The file that says that the tables are this plan's, or else a name that no file has."""
        stamps = sorted(Path().glob(layout.REPORTED.format(version="*")))
        current = (str(path) for path in stamps if path.read_text() == self._reported())
        if (stamp := next(current, None)) and self._is_whole():
            return stamp
        return layout.REPORTED.format(version=digest(list(map(str, stamps))))

    def _is_whole(self) -> bool:
        """Snakemake makes a missing result again only for the sake of a missing target."""
        written = Path(layout.REPORT_FILES).read_text("utf-8").splitlines()
        return all(Path(name).exists() for name in [*written, *self.plan.jobs])

    def _reported(self) -> str:
        config = {key: value for key, value in self.plan.config.items() if key != "out"}
        study = version(f"sbibench.studies.{config['study']}")
        sources = [*sorted(PACKAGE.glob("report/*.py")), *plugin_folders("citations.bib")]
        sources.append(BASELINES / layout.SCORES)
        plan = digest([config, list(self.plan.jobs), str(study), *map(content_digest, sources)])
        return json.dumps([plan, *(content_digest(Path(name)) for name in layout.TABLES)])

    def start(self) -> None:
        """Takes the folder until this process ends, however it ends."""
        if self.workflow.touch:
            return
        Path(layout.ARRAYS).mkdir(exist_ok=True)
        try:
            fcntl.flock(os.open(layout.LOCK, os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(f"sbibench: another run is writing to {Path.cwd()}.")
        Run.has_started = True
        Path(layout.REPORT_FILES).touch()
        for status in Path(layout.LOGS).rglob("*.status"):
            status.unlink()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._interrupt)
        if self.workflow.local_exec:
            warm_up(self.plan.config)
            # Snakemake 9.27's rate limiter keeps a timer running for each finished job, which
            # slows a long grid more and more. No setting turns it off.
            self.workflow.scheduler.job_rate_limiter = None
        dag, batch_of = self.workflow.dag, self.schedule.batch_of
        due = [job for job in dag.needrun_jobs() if job.output[0] in batch_of]
        self.due = [str(each.output[0]) for each in due]
        self._clear_forced([each.output[0] for each in due if dag.reason(each).forced])
        jobs = {job for path in self.due for job in batch_of[path].jobs}
        self.monitor = Monitor([job for job in self.plan.jobs.values() if job in jobs], Path.cwd())
        Thread(target=import_module, args=["sbibench.report"], daemon=True).start()

    def _clear_forced(self, outputs: list[str]) -> None:
        """With all that derives from them, which would pass as the new results' in a later grid."""
        forced: set[Job] = {job for path in outputs for job in self.schedule.batch_of[path].jobs}
        for job in self.plan.jobs.values() if forced else []:
            if job in forced or forced.intersection(job.inputs):
                forced.add(job)
                Path(job.output).unlink(missing_ok=True)
                if isinstance(job, Fit | Draws):
                    for derived in Path(job.output).parent.rglob("*.npz"):
                        if derived.name.startswith(("draws.", "score-")):
                            derived.unlink()

    def _interrupt(self, number: int, frame: object) -> None:
        supervisor.interrupted.set()
        raise KeyboardInterrupt

    def report(self, stamp: str) -> None:
        from sbibench.report import write_run
        from sbibench.report.collect import collect

        self.has_reported = True
        for earlier in Path().glob(layout.REPORTED.format(version="*")):
            earlier.unlink()
        try:
            # Planned again, so that nothing is reported whose code or data has changed meanwhile.
            with chdir(project_folder()):
                results = collect(Plan(self.plan.config))
                write_run(results, self.plan.config)
        except (BenchmarkError, OSError) as error:
            self.fault = f"The report is not complete: {error}"
        else:
            if results.has_failures:
                self.fault = (
                    f"There are failures; {layout.SCORES} gives the reasons. The same command "
                    "retries those that name a log or did not run."
                )
        Path(stamp).write_text("" if self.fault else self._reported())

    def finish(self, succeeded: bool) -> None:
        if not Run.has_started:
            return
        self.monitor.close()
        stand_ins = [p for p in map(Path, self.due) if p.exists() and not is_made(p)]
        for path in stand_ins:
            path.unlink()
        if supervisor.interrupted.is_set():
            say("Interrupted. Finished jobs are kept, and the same command does the rest.")
            sys.exit(130)
        is_whole = any(job.rule.name == "report" for job in self.workflow.dag.jobs)
        if is_whole and not self.has_reported:
            self.report(os.devnull)
        if is_whole:
            print_summary(Path.cwd())
        if self.fault or stand_ins or not succeeded:
            sys.exit(f"sbibench: {self.fault or 'A job has failed.'}")
        if not is_whole:
            say(f"The targets are made, in {Path.cwd()}. The tables are as they were.")
