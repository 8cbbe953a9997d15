"""Gathers a run's results into tables and figures."""

from pathlib import Path

from sbibench.jobs import Spec
from sbibench.plan import Plan
from sbibench.report import write_report
from sbibench.storage import Record


def run(spec: Spec) -> Record:
    write_report(Plan(spec["config"]), Path())
    return Record()
