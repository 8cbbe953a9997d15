"""Computes one metric on one fit, for each observation that the fit serves."""

from sbibench.arrays import array_digest, stream
from sbibench.errors import InferenceError, InputError, NotApplicable
from sbibench.jobs import Spec
from sbibench.jobs._shared import earlier_results, inputs_of, task_of
from sbibench.plugins import find
from sbibench.source import digest
from sbibench.storage import Record


def run(spec: Spec) -> Record:
    served, metric = inputs_of(spec), spec["metric"]["name"]
    fit = served.pop("fit")
    if "not_applicable" in fit.facts:
        raise NotApplicable(fit.facts["not_applicable"])
    plugin = find("metric", metric)
    function, needs = plugin.load(), plugin.input_names
    task = {"task": task_of(spec)} if "task" in needs else {}  # loading one imports torch
    record = Record(facts={"scores": {}, "origins": {}, "fit": spec["inputs"]["fit"]})
    earlier = {
        origin: other
        for other in earlier_results(spec)
        for origin in other.facts["origins"].values()
    }
    for name, source in served.items():
        if name in fit.facts["failed"]:
            record.facts["scores"][name] = {"status": "failed", "note": fit.facts["failed"][name]}
            continue
        given = source.arrays | fit.part(name)
        notes = source.facts["notes"] | fit.facts["notes"][name]
        content = {key: array_digest(values) for key, values in given.items()}
        record.facts["origins"][name] = origin = digest([name, content, notes])
        if origin in earlier:
            record.facts["scores"][name] = earlier[origin].facts["scores"][name]
            record.add_part(name, earlier[origin].part(name))
            continue
        rng = stream("score", *spec["cell"], name, metric)
        values = given | task | {"rng": rng}
        for unknown in set(needs) - values.keys() - notes.keys():
            raise InputError(
                f"The metric {metric} asks for the unknown input {unknown!r}. "
                f"Valid choices: {', '.join(sorted({*values, *notes, 'task'}))}."
            )
        try:
            for missing in (need for need in needs if need not in values):
                raise NotApplicable(notes[missing])
            score = function(**{need: values[need] for need in needs})
        except NotApplicable as reason:
            record.facts["scores"][name] = {"status": "not_applicable", "note": str(reason)}
            continue
        except (InferenceError, InputError) as refusal:
            record.facts["scores"][name] = {"status": "failed", "note": f"score: {refusal}"}
            continue
        note = "; ".join(filter(None, [*map(notes.get, needs), score.note]))
        record.facts["scores"][name] = {
            "status": "ok", "value": score.value, "note": note, "passed": score.passed
        }  # fmt: skip
        if score.curves is not None:
            record.add_part(name, {"curves": score.curves, "band": score.band})
    return record
