"""Gathers a run's results into tables and figures."""

from pathlib import Path

from sbibench.errors import InferenceError
from sbibench.jobs import Spec
from sbibench.plan import Plan
from sbibench.report import write_report
from sbibench.report.results import Results
from sbibench.storage import Record


def run(spec: Spec) -> Record:
    if (plan := Plan(spec["config"])).report.output != spec["output"]:
        raise InferenceError("Code or data changed after the run had started. Run again.")
    results = Results(plan, Path())
    if num_failed := (results.scores.status == "failed").sum():
        # The workflow then writes the report itself, and exits with an error.
        raise InferenceError(f"{num_failed} scores are refused or have failed.")
    write_report(results)
    return Record()
