"""A method's estimate of the log evidence, or the reason that it has none."""

import numpy as np

from sbibench.arrays import Array
from sbibench.harness.inputs import Inputs
from sbibench.method import (
    LEARNED_LIKELIHOOD,
    TRUE_LIKELIHOOD,
    Posterior,
)
from sbibench.task import Task

NO_DENSITY = "the method has no normalised density"


def evidence_of(task: Task, x_o: Array, posterior: Posterior) -> Inputs:
    """The method's estimate, or the median of ℓ = log p(θ) + log l(x | θ) − log q(θ | x)."""
    inputs, draws, learned = Inputs(), posterior.draws, posterior.log_likelihood
    if reason := _why_no_evidence(task, posterior):
        inputs.lack(reason, "log_evidence", "evidence_terms")
        return inputs
    if posterior.log_evidence is not None:
        estimate, estimator = posterior.log_evidence, posterior.evidence_estimator
        is_true = posterior.uses_true_likelihood
        inputs.lack("the method has no posterior density apart from its evidence", "evidence_terms")
    else:
        assert posterior.log_prob is not None
        joint = (
            task.prior.log_prob(draws) + learned(draws) if learned else task.log_joint(draws, x_o)
        )
        inputs.values["evidence_terms"] = terms = joint - posterior.log_prob(draws)
        is_true = learned is None
        inputs.notes["evidence_terms"] = TRUE_LIKELIHOOD if is_true else LEARNED_LIKELIHOOD
        estimate, estimator = np.median(terms), f"median of ℓ; {inputs.notes['evidence_terms']}"
    if reason := task.no_evidence if is_true else task.no_learned_evidence:
        inputs.lack(reason, "log_evidence")
    else:
        inputs.values["log_evidence"], inputs.notes["log_evidence"] = float(estimate), estimator
    if posterior.log_evidence is None:
        inputs.from_density = set(inputs.values)
    if is_true:
        inputs.from_true_likelihood = set(inputs.values)
    return inputs


def _why_no_evidence(task: Task, posterior: Posterior) -> str:
    if posterior.no_evidence or posterior.log_evidence is not None:
        return posterior.no_evidence
    if posterior.log_prob is None:
        return NO_DENSITY
    if posterior.log_likelihood is None and not task.has_likelihood:
        return "there is no likelihood, true or learned"
    return "" if task.prior.has_density else "the prior has no density"
