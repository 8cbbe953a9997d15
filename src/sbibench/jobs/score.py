"""Computes one metric on one fit, for each observation that the fit serves."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from sbibench.arrays import array_digest, stream
from sbibench.errors import InferenceError, InputError, NotApplicable
from sbibench.io.storage import Record
from sbibench.jobs import TRUTHS, Spec
from sbibench.jobs._shared import earlier_results, inputs_of, task_of
from sbibench.method import NOT_JOINT
from sbibench.metric import Score, refuse_failed, score_facts
from sbibench.plugins import find
from sbibench.source import digest


def run(spec: Spec) -> Record:
    inputs, plugin = inputs_of(spec), find("metric", spec["metric"]["name"])
    for source in (source for source in inputs.values() if "not_applicable" in source.facts):
        raise NotApplicable(source.facts["not_applicable"])
    fit, needs = inputs["fit"], plugin.input_names
    if "joint" in needs and not fit.facts.get("is_joint"):
        raise NotApplicable(NOT_JOINT)
    record = Record(facts={"scores": {}, "origins": {}, "fit": spec["inputs"]["fit"]})
    earlier = {
        origin: other
        for other in earlier_results(spec)
        for origin in other.facts["origins"].values()
    }
    truths = {name: inputs[name].arrays[name] for name in TRUTHS & inputs.keys()}
    cautions: list[str] = []
    objects = _objects(spec, cautions)
    for name in spec["served"]:
        if name in fit.facts["failed"]:
            record.facts["scores"][name] = {"status": "failed", "note": fit.facts["failed"][name]}
            continue
        given = inputs[name].arrays | fit.part(name) | truths
        notes = inputs[name].facts["notes"] | fit.facts["notes"][name]
        content = {key: array_digest(values) for key, values in given.items()}
        fit_facts = fit.facts["parts"][name]
        rival = spec["inputs"].get("rival_fit")
        record.facts["origins"][name] = origin = digest(
            [name, content, notes, fit_facts["failures"], rival]
        )
        if origin in earlier:
            record.facts["scores"][name] = earlier[origin].facts["scores"][name]
            record.add_part(name, earlier[origin].part(name))
            continue
        given["rng"] = stream("score", *spec["cell"], name, plugin.name)
        for unknown in set(needs) - {*given, *notes, *objects}:
            raise InputError(
                f"The metric {plugin.name} asks for the unknown input {unknown!r}. "
                f"Valid choices: {', '.join(sorted({*given, *notes, *objects}))}."
            )
        try:
            refuse_failed(needs, fit_facts)
            for missing in (need for need in needs if need not in given | objects):
                raise NotApplicable(notes[missing])
            score = plugin.load()(**{n: given[n] if n in given else objects[n]() for n in needs})
        except NotApplicable as reason:
            record.facts["scores"][name] = {"status": "not_applicable", "note": str(reason)}
        except (InferenceError, InputError) as refusal:
            record.facts["scores"][name] = {"status": "failed", "note": f"score: {refusal}"}
        else:
            _store(record, name, score, [*(notes.get(need, "") for need in needs), *cautions])
            record.facts["scores"][name] |= score_facts(score, needs, fit_facts)
    return record


def _objects(spec: Spec, cautions: list[str]) -> dict[str, Callable[[], Any]]:
    """The inputs that are no arrays. They are made only when asked for, since they import torch."""

    @cache
    def restored(role: str, task: str) -> Any:
        from sbibench.saved_fits import RETRAINED, load_fit

        fit = load_fit(Path(spec["inputs"][role]), task_of(spec, task), may_train=True)
        if fit.recipe[RETRAINED]:
            cautions.append("trained again, since this processor rounds unlike the fit's")
        return fit

    return {
        "task": cache(partial(task_of, spec)),
        "fit": lambda: restored("fit", "task"),
        "joint": lambda: restored("fit", "task").joint,
        "rival_fit": lambda: restored("rival_fit", "rival"),
    }


def _store(record: Record, name: str, score: Score, input_notes: list[str]) -> None:
    note = "; ".join(dict.fromkeys(filter(None, [*input_notes, score.note])))
    record.facts["scores"][name] = {"status": "ok", "value": score.value, "note": note}
    record.add_part(name, score.details)
    if score.curves is not None:
        record.add_part(name, {"curves": score.curves, "band": score.band})
