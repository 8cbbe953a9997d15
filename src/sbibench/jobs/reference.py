"""One observation with its certified reference posterior, if the task can have one."""

from dataclasses import asdict
from pathlib import Path

from sbibench.arrays import stream
from sbibench.errors import InferenceError, InputError, NotApplicable
from sbibench.io.storage import Record
from sbibench.io.user_files import read_observation
from sbibench.jobs import Spec
from sbibench.jobs._shared import inputs_of, task_of
from sbibench.reference import certified_reference


def run(spec: Spec) -> Record:
    task, name = task_of(spec), spec["observation"]
    if "file" in spec:
        x_o, observation_set = read_observation(Path(spec["file"]), task), "file"
    else:
        observations = inputs_of(spec)["observations"]
        x_o = observations.arrays["x"][int(name) - 1]
        observation_set = observations.facts["observation_set"]
    record = Record({"x_o": x_o}, {"observation_set": observation_set, "notes": {}})
    record.facts["parameter_names"] = task.parameter_names
    try:
        solution, certificate = certified_reference(
            task, x_o, stream("reference", spec["task"]["label"], name)
        )
    except NotApplicable as reason:
        lacking = "reference", "reference_log_prob", "reference_log_posterior", "true_log_evidence"
        record.facts["notes"] = dict.fromkeys(lacking, f"no reference: {reason}")
        return record
    except (InferenceError, InputError) as refusal:
        # Stored, or an amortized fit could not serve the task's other observations.
        record.facts["failed"] = f"reference: {refusal}"
        return record
    record.arrays["reference"], record.facts["certificate"] = solution.draws, asdict(certificate)
    if task.has_likelihood:
        log_joint = task.log_joint(solution.draws, x_o)
        record.arrays["reference_log_posterior"] = log_joint - solution.log_evidence
    else:
        record.facts["notes"]["reference_log_posterior"] = "the task has no likelihood"
    if task.no_evidence:
        record.facts["notes"]["true_log_evidence"] = task.no_evidence
    else:
        record.arrays["true_log_evidence"] = solution.log_evidence
        record.arrays["true_log_evidence_se"] = solution.log_evidence_se
    return record
