"""A task's ten numbered observations: published, frozen in a file, or simulated from a seed."""

from pathlib import Path

from sbibench.arrays import stream
from sbibench.io.storage import Record
from sbibench.io.user_files import read_frozen_observations
from sbibench.jobs import Spec
from sbibench.jobs._shared import inputs_of, task_of

NUM_OBSERVATIONS = 10


def run(spec: Spec) -> Record:
    label, inputs = spec["task"]["label"], inputs_of(spec)
    if "published" in inputs and label in inputs["published"].arrays:
        return Record({"x": inputs["published"].arrays[label]}, {"observation_set": "sbibm"})
    if spec["content"]:
        x = read_frozen_observations(Path(spec["file"]), task_of(spec), NUM_OBSERVATIONS)
    else:
        _, x = task_of(spec).successful_pairs(NUM_OBSERVATIONS, stream("observations", label))
    return Record({"x": x}, {"observation_set": "own"})
