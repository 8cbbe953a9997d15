"""Runs one batch of jobs, from inside the run's folder: `python -m sbibench.jobs ORDER [COMMAND…]`.

COMMAND is that of a method which is written as a rule.
"""

import gc
import importlib
import json
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from sbibench.batches import time_limit
from sbibench.errors import BenchmarkError, InferenceError, NotApplicable
from sbibench.io.storage import DamagedError, Record, atomically, load, save
from sbibench.jobs import Spec, log_file, score_folder
from sbibench.plan import CHANGED, Job, Plan
from sbibench.progress import LABEL_VARIABLE
from sbibench.source import content_digest, fingerprint
from sbibench.supervisor import Failure, supervised


def main(order: dict[str, Any], command: list[str]) -> None:
    if "mark" not in order:
        importlib.import_module("sbibench.jobs.report").run(**order)
        return
    config = order["config"]
    jobs = Plan(config, set(map(tuple, order["cells"]))).jobs
    for output in (output for output in order["outputs"] if not Path(output).exists()):
        if output not in jobs:
            _record_failure(output, Failure(CHANGED, ""))
        elif all(Path(path).exists() for path in jobs[output].inputs):
            _attempt(jobs[output], config, command)
    Path(order["mark"]).touch()


def _attempt(job: Job, config: dict[str, Any], command: list[str]) -> None:
    output, spec = job.output, job.spec | {"output": job.output, "command": command}
    _discard_scores(output)
    # Imported here, so that the jobs of a batch pay for it once.
    importlib.import_module(f"sbibench.jobs.{spec['kind']}")
    if spec.get("loads_task"):
        importlib.import_module("sbibench.saved_fits")
    os.environ[LABEL_VARIABLE] = _label(output)
    # What the log says if this process is killed too.
    _write_log(output, Failure("it was killed, as by a cluster's limits or pre-emption", ""))
    failure = supervised(partial(_in_child, spec), time_limit(config, job), config["memory_mb"])
    if failure or not Path(output).exists():
        _record_failure(output, failure or Failure("it exited without a result", ""))
    else:
        log_file(output).unlink(missing_ok=True)


def _in_child(spec: Spec) -> None:
    if spec["kind"] == "fit":  # its imports are done, and its garbage may hold large arrays
        gc.freeze()
        gc.set_threshold(700)
    compute(spec)


def compute(spec: Spec) -> None:
    _check_unchanged(spec)
    try:
        record = importlib.import_module(f"sbibench.jobs.{spec['kind']}").run(spec)
    except NotApplicable as error:
        record = Record(facts={"not_applicable": str(error)})
    # Again, since a method may read its files or import its helpers late.
    _check_unchanged(spec)
    save(Path(spec["output"]), record)


def _check_unchanged(spec: Spec) -> None:
    """A result must not be stored under the digest of other code or data."""
    data_changed = "file" in spec and content_digest(Path(spec["file"])) != spec["content"]
    if data_changed or fingerprint(*spec["modules"]) != spec["fingerprint"]:
        raise InferenceError(CHANGED)


def _discard_scores(output: str) -> None:
    """Those of an earlier fit of this name would pass as the new one's, even outside the grid."""
    if output.startswith("arrays/fit/"):
        for path in score_folder(output).glob("*.npz"):
            with suppress(DamagedError):
                if load(path, facts_only=True).facts.get("fit") == output:
                    path.unlink()


def _label(output: str) -> str:
    return output.removeprefix("arrays/").rsplit(".", 2)[0]


def _write_log(output: str, failure: Failure) -> None:
    with atomically(log_file(output)) as path:
        path.write_text(f"{output.split('/')[1]}: {failure.reason}\n\n{failure.log}", "utf-8")


def _record_failure(output: str, failure: Failure) -> None:
    print(f"{_label(output)} failed: {failure.reason}", file=sys.stderr)
    _write_log(output, failure)
    print(f"Its log is {log_file(output).resolve()}", file=sys.stderr)


if __name__ == "__main__":
    # Importing torch makes many objects, which the default collector scans again and again.
    gc.set_threshold(200_000)
    try:
        main(json.loads(sys.argv[1]), sys.argv[2:])
    except (BenchmarkError, OSError) as error:
        sys.exit(f"sbibench: {error}")
    os._exit(0)  # all is written, and unloading torch would take a third of a second
