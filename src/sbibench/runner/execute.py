"""Runs the jobs of a batch, from inside the run's folder. A job that fails leaves a status."""

import importlib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from sbibench.arrays import stream
from sbibench.errors import InferenceError, NotApplicable
from sbibench.folders import plugin_folders, project_folder
from sbibench.io import layout
from sbibench.io.storage import DamagedError, Record, Status, atomically, load_or_discard, save
from sbibench.plugins.reads import Watch
from sbibench.plugins.versions import closure, imports, is_library
from sbibench.runner.config import Choice, choices, grids
from sbibench.runner.jobs import STEPS, Draws, Fit, Job
from sbibench.runner.steps import Context
from sbibench.runner.supervisor import Failure, failure_of, start_server, supervised

CHANGED = "Its code or data changed after the run had started. Run again."
SAFE_TO_FORK = {"numba", "ot", "sbi", "scipy", "sklearn", "torch", "zuko"}


def warm_up(config: Mapping[str, Any]) -> None:
    """Starts the jobs' server, with the libraries that the config's plug-ins import."""
    kinds = "task", "method", "metric"
    chosen = {c.plugin.module for grid in grids(config) for k in kinds for c in choices(grid, k)}
    files = closure(*chosen, with_library=False)
    names = {name for module, path in files.items() for name in imports(module, path, at_top=True)}
    start_server(sorted(n for n in names if is_library(n) or n.split(".")[0] in SAFE_TO_FORK))


def outcome_of(job: Job, folder: Path) -> Record | None:
    """Its facts, or its failure. None if it has not run."""
    if is_made(folder / job.output):
        with suppress(DamagedError):
            return load_or_discard(folder / job.output, facts_only=True)
    with suppress(FileNotFoundError):
        return Record(facts=json.loads((folder / layout.status_file(job.output)).read_bytes()))
    return None


def run_batch(
    jobs: list[Job],
    output: str,
    config: Mapping[str, Any],
    threads: int = 1,
    command: Sequence[str] = (),
) -> None:
    """If `output` is not made, an empty file stands in for it until the run ends.

    Snakemake then goes on to the batches that follow, whose other jobs do not need it.
    """
    folder = Path.cwd()
    for job in jobs:
        if _is_due(job):
            together = _in_one_process(job)
            failure = supervised(
                partial(_compute_all, together, Context(folder, command)),
                Path(layout.log_file(job.output)),
                config["timeout_seconds"] and config["timeout_seconds"] * job.num_fits,
                config["memory_mb"],
                threads,
            )
            for unfinished in filter(_is_due, together):
                _leave_status(unfinished, failure or Failure("it exited without a result"), job)
    if not Path(output).exists():
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        Path(output).touch()


def is_made(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _is_due(job: Job) -> bool:
    has_ended = is_made(Path(job.output)) or layout.status_file(job.output).exists()
    return not has_ended and all(is_made(Path(each.output)) for each in job.inputs)


def _in_one_process(job: Job) -> list[Job]:
    if isinstance(job, Fit):
        return [job, *(each for each in job.draws if is_made(Path(each.data.output)))]
    if isinstance(job, Draws) and not job.fit.is_saved:
        return list(filter(_is_due, job.fit.draws))
    return [job]


def _compute_all(jobs: list[Job], context: Context) -> None:
    """Users' relative paths start at their project's folder."""
    os.chdir(project_folder())
    # Frozen observations and the plug-ins' own code are in the jobs' names already.
    known = [folder / "observations" for folder in plugin_folders("tasks")]
    known += [path for choice in _choices(jobs[0]) for path in choice.version.modified]
    watch = Watch([context.folder / layout.ARRAYS, context.folder / layout.LOGS, *known])
    context.jobs = jobs
    for job in jobs:
        try:
            compute(job, context, watch)
        except Exception as error:
            if not isinstance(job, Draws):
                raise
            _leave_status(job, failure_of(error), jobs[0], context.folder)  # the others go on


def compute(job: Job, context: Context, watch: Watch | None = None) -> None:
    from sbibench.devices import seeded_globals  # here, since planning does without torch

    step = importlib.import_module(f"{STEPS}.{job.step}")
    try:
        # Or all jobs would start from the server's state, and share their noise.
        with seeded_globals(stream("job", layout.label_of(job.output))):
            record = context.inherited(job) or step.run(job, context)
    except NotApplicable as reason:
        record = Record.without_result(Status.NOT_APPLICABLE, str(reason))
    inputs = {role: each.output for role, each in vars(job).items() if isinstance(each, Job)}
    record.facts["inputs"] = inputs
    chosen = _choices(job)
    if not all(choice.version.is_current() for choice in chosen):
        raise InferenceError(CHANGED)
    if watch and chosen and (reads := watch.reads()):
        _write(context.folder / layout.reads_file(layout.version_of(job.output)), reads)
    save(context.folder / job.output, record)


def _choices(job: Job) -> list[Choice]:
    return [value for value in vars(job).values() if isinstance(value, Choice)]


def _leave_status(job: Job, failure: Failure, logged_by: Job, folder: Path = Path()) -> None:
    note = f"{job.step}: {failure.note}"
    note += f" (see {layout.log_file(logged_by.output)})"
    _write(folder / layout.status_file(job.output), asdict(failure) | {"note": note})


def _write(path: Path, content: object) -> None:
    with atomically(path) as partial:
        partial.write_text(json.dumps(content))
