"""An exact quantity of each test pair's data, under one task."""

import numpy as np

from sbibench.arrays import stream
from sbibench.diagnostics.predictive import exact_loo
from sbibench.errors import InputError, NotApplicable
from sbibench.io.storage import Record
from sbibench.jobs import TEST_PAIRS, Spec
from sbibench.jobs._shared import inputs_of, task_of
from sbibench.progress import progress
from sbibench.reference import MIN_CERTIFIED_DRAWS, certified_reference


def run(spec: Spec) -> Record:
    task, quantity, values = task_of(spec), spec["quantity"], []
    if task.no_evidence:
        raise NotApplicable(task.no_evidence)
    for number, x in enumerate(progress(inputs_of(spec)[TEST_PAIRS].arrays["test_x"], quantity)):
        rng = stream(quantity, spec["task"]["label"], number)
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
