"""Fetches sbibm's published observations."""

from pathlib import Path

from sbibench.io.published import open_wheel, published_observations
from sbibench.io.storage import Record
from sbibench.jobs import Spec


def run(spec: Spec) -> Record:
    with open_wheel(Path(spec["wheel"]) if spec["wheel"] else None) as wheel:
        return Record(published_observations(wheel))
