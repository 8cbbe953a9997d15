"""The simulations from the prior that all methods share for one task, budget and seed."""

from sbibench.arrays import stream
from sbibench.io.storage import Record
from sbibench.jobs import Spec
from sbibench.jobs._shared import task_of
from sbibench.method import Simulations


def run(spec: Spec) -> Record:
    rng = stream("simulations", spec["task"]["label"], spec["budget"], spec["seed"])
    return Record(vars(Simulations.from_prior(task_of(spec), spec["budget"], rng)))
