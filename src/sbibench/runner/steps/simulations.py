"""The simulations from the prior that all methods share for one task, budget and seed."""

from sbibench.arrays import stream
from sbibench.io.storage import Record
from sbibench.method import Simulations as Simulated
from sbibench.plugins import task_identity
from sbibench.runner.jobs import Simulations
from sbibench.runner.steps import Context


def run(job: Simulations, context: Context) -> Record:
    task = context.task(job.task)
    record = Record(vars(Simulated.from_prior(task, job.budget, stream(*job.stream))))
    record.include(task_identity.of(task))
    return record
