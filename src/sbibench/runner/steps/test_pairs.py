"""Held-out pairs of parameters and data, for calibration."""

from sbibench.arrays import stream
from sbibench.io.storage import Record
from sbibench.runner.jobs import Pairs
from sbibench.runner.steps import Context

NUM_PRIOR_DRAWS = 10_000


def run(job: Pairs, context: Context) -> Record:
    task, rng = context.task(job.task), stream("test pairs", job.task.label, job.seed)
    theta, x = task.successful_pairs(job.size, rng)
    prior_draws = task.prior.sample(NUM_PRIOR_DRAWS, rng)
    return Record({"test_theta": theta, "test_x": x, "prior_draws": prior_draws}, {"notes": {}})
