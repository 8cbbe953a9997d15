"""An exact quantity of each test pair's data, under one task."""

import numpy as np

from sbibench.arrays import stream
from sbibench.diagnostics.predictive import exact_loo
from sbibench.errors import InputError, NotApplicable
from sbibench.io.storage import Record
from sbibench.progress import progress
from sbibench.reference import MIN_CERTIFIED_DRAWS, certified_reference
from sbibench.reference.likelihood_mass import why_no_evidence
from sbibench.runner.jobs import Truths
from sbibench.runner.steps import Context


def run(job: Truths, context: Context) -> Record:
    task, quantity, values = context.task(job.task), job.quantity, []
    if reason := why_no_evidence(task):
        raise NotApplicable(reason)
    for number, x in enumerate(progress(context.load(job.pairs).arrays["test_x"], quantity)):
        rng = stream(quantity, job.task.label, number)
        try:
            if quantity == "test_true_loo":
                values.append(exact_loo(task, x, rng).sum())
            else:
                values.append(
                    certified_reference(task, x, rng, MIN_CERTIFIED_DRAWS)[0].log_evidence
                )
        except InputError as error:
            raise InputError(f"Test pair {number + 1}: {error}") from error
    return Record({quantity: np.array(values)})
