"""A task's ten numbered observations: published, frozen in a file, or simulated from a seed."""

from sbibench.arrays import stream
from sbibench.io.storage import Record
from sbibench.io.user_files import read_frozen_observations
from sbibench.runner.jobs import Observations
from sbibench.runner.steps import Context

NUM_OBSERVATIONS = 10


def run(job: Observations, context: Context) -> Record:
    label, published = job.task.label, context.load(job.published).arrays if job.published else {}
    if label in published:
        return Record({"x": published[label]}, {"observation_set": "sbibm"})
    task = context.task(job.task)
    if job.content:
        x = read_frozen_observations(job.frozen, task, NUM_OBSERVATIONS)
    else:
        _, x = task.successful_pairs(NUM_OBSERVATIONS, stream("observations", label))
    return Record({"x": x}, {"observation_set": "own"})
