"""Gathers a run's results into tables and figures."""

from pathlib import Path
from typing import Any

from sbibench.errors import InferenceError
from sbibench.io.storage import Record, save
from sbibench.jobs import TABLES
from sbibench.plan import CHANGED, Plan
from sbibench.report import write_run
from sbibench.report.collect import collect
from sbibench.source import content_digest


def run(config: dict[str, Any], output: str) -> None:
    if (plan := Plan(config)).report != output:
        raise InferenceError(CHANGED)
    results = collect(plan, Path())
    if results.has_failures:
        # The workflow then writes the report itself.
        raise InferenceError(
            "Some jobs have failed, so this rule ends in an error. A report follows."
        )
    write_run(results, plan.config)
    save(Path(output), Record(facts={name: content_digest(Path(name)) for name in TABLES}))
