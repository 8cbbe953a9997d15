"""Held-out pairs of parameters and data, for calibration."""

from sbibench.arrays import stream
from sbibench.io.storage import Record
from sbibench.jobs import Spec
from sbibench.jobs._shared import task_of

NUM_PRIOR_DRAWS = 10_000


def run(spec: Spec) -> Record:
    task, rng = task_of(spec), stream("test pairs", spec["task"]["label"], spec["seed"])
    theta, x = task.successful_pairs(spec["size"], rng)
    prior_draws = task.prior.sample(NUM_PRIOR_DRAWS, rng)
    arrays = {"test_theta": theta, "test_x": x, "prior_draws": prior_draws}
    return Record(arrays, {"notes": {}})
