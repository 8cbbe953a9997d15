"""One metric on a fit's draws for one observation, or for the test pairs."""

from typing import Any

from sbibench.arrays import stream
from sbibench.errors import InferenceError, InputError, NotApplicable
from sbibench.io.storage import Record, Status
from sbibench.method import NOT_JOINT
from sbibench.metric import refuse_failed, score_facts
from sbibench.plugins.inputs import Source
from sbibench.runner.jobs import Score
from sbibench.runner.steps import Context
from sbibench.runner.steps.fit import fitted_of


def run(job: Score, context: Context) -> Record:
    data, draws = context.load(job.draws.data), context.load(job.draws)
    arrays, notes = data.arrays | draws.arrays, data.facts["notes"] | draws.facts["notes"]
    for truth in job.truths:
        arrays |= context.load(truth).arrays

    def given(name: str, source: Source) -> Any:
        if source == Source.RNG:
            return stream("score", *job.cell, job.observation, job.metric.plugin.name)
        if source == Source.TASK:
            return context.task(job.task)
        if source == Source.FIT and job.fit:
            return fits[job.fit].joint if name == "joint" else fits[job.fit]
        if source == Source.RIVAL_FIT and job.rival_fit:
            return fits[job.rival_fit]
        if name not in arrays:
            raise NotApplicable(notes[name])
        return arrays[name]

    needs = job.metric.needs
    if "joint" in needs and not draws.facts["is_joint"]:  # known without training anything again
        raise NotApplicable(NOT_JOINT)
    fits = {fit: fitted_of(fit, context) for fit in (job.fit, job.rival_fit) if fit}
    try:
        refuse_failed(needs, draws.facts)
        score = job.metric.plugin.load()(**{name: given(name, needs[name]) for name in needs})
    except (InferenceError, InputError) as refusal:
        return Record.without_result(Status.FAILED, f"score: {refusal}")
    remarks = dict.fromkeys(filter(None, [*map(notes.get, needs), score.note]))
    record = Record(dict(score.details), score_facts(score, needs, draws.facts))
    record.facts |= {"value": score.value, "note": "; ".join(remarks)}
    if score.curves is not None:
        record.arrays |= {"curves": score.curves, "band": score.band}
    return record
