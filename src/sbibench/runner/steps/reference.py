"""One observation with its certified reference posterior, if the task can have one."""

from dataclasses import asdict

import numpy as np

from sbibench.arrays import stream
from sbibench.errors import InferenceError, InputError, NotApplicable
from sbibench.io.storage import Record, Status
from sbibench.reference import certified_reference
from sbibench.reference.likelihood_mass import why_no_evidence
from sbibench.runner.jobs import Reference
from sbibench.runner.steps import Context


def run(job: Reference, context: Context) -> Record:
    task, name = context.task(job.task), job.observation
    if isinstance(job.source, list):
        x_o, observation_set = np.array(job.source), "file"
    else:
        observations = context.load(job.source)
        x_o = observations.arrays["x"][int(name) - 1]
        observation_set = observations.facts["observation_set"]
    record = Record({"x_o": x_o}, {"observation_set": observation_set, "notes": {}})
    record.facts["parameter_names"] = task.parameter_names
    try:
        solution, certificate = certified_reference(
            task, x_o, stream("reference", job.task.label, name)
        )
    except NotApplicable as lack:
        lacking = ["reference", "reference_log_prob", "reference_log_posterior"]
        lacking += ["true_log_evidence", "true_log_evidence_se"]
        record.facts["notes"] = dict.fromkeys(lacking, f"no reference: {lack}")
        return record
    except (InferenceError, InputError) as refusal:
        # Stored, or an amortized fit could not serve the task's other observations.
        record.facts |= Record.without_result(Status.FAILED, f"reference: {refusal}").facts
        return record
    record.arrays["reference"], record.facts["certificate"] = solution.draws, asdict(certificate)
    if task.has_likelihood:
        log_joint = task.log_joint(solution.draws, x_o)
        record.arrays["reference_log_posterior"] = log_joint - solution.log_evidence
    else:
        record.facts["notes"]["reference_log_posterior"] = "the task has no likelihood"
    if reason := why_no_evidence(task):
        for name in ("true_log_evidence", "true_log_evidence_se"):
            record.facts["notes"][name] = reason
    else:
        record.arrays["true_log_evidence"] = solution.log_evidence
        record.arrays["true_log_evidence_se"] = solution.log_evidence_se
    return record
