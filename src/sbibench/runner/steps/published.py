"""Fetches sbibm's published observations."""

from pathlib import Path

from sbibench.io.published import open_wheel, published_observations
from sbibench.io.storage import Record
from sbibench.runner.jobs import Published
from sbibench.runner.steps import Context


def run(job: Published, context: Context) -> Record:
    with open_wheel(Path(job.wheel) if job.wheel else None) as wheel:
        return Record(published_observations(wheel))
