"""Scores draws against reference draws, outside the workflow."""

from dataclasses import replace
from pathlib import Path

from sbibench.arrays import Array, stream
from sbibench.errors import InputError
from sbibench.io.draw_files import Draws, overlooked_parameters, read_draws, report_left_out
from sbibench.io.matching import lined_up
from sbibench.metric import Score
from sbibench.plugins import Plugin, available, load_task
from sbibench.samples import equally_weighted

GIVEN = {"draws", "reference", "rng"}


def score_files(samples: Path, reference: Path, metrics: list[Plugin]) -> dict[str, Score]:
    _check_inputs(metrics)  # before large files are read
    second = _with_its_tasks_names(read_draws(reference))
    first = read_draws(samples, second)
    if kept := overlooked_parameters(first, second):
        second = read_draws(reference, kept=kept)
        first = read_draws(samples, second)
    report_left_out(reference, second)
    report_left_out(samples, first)
    draws, reference_draws = lined_up(first.table, second.table)
    rng = stream("weights")
    return score_draws(
        equally_weighted(draws, first.weights, max(len(draws), len(reference_draws)), rng),
        equally_weighted(reference_draws, second.weights, len(reference_draws), rng),
        metrics,
    )


def _with_its_tasks_names(reference: Draws) -> Draws:
    """The first release's references name their task, but not its parameters."""
    if reference.task not in available("task"):
        return reference
    names = load_task(reference.task).parameter_names
    if len(names) != reference.values.shape[1]:
        return reference
    return replace(reference, table=replace(reference.table, names=names))


def score_draws(draws: Array, reference: Array, metrics: list[Plugin]) -> dict[str, Score]:
    _check_inputs(metrics)
    values = {"draws": draws, "reference": reference}
    return {
        metric.name: metric.load()(
            **{key: values[key].copy() for key in values.keys() & metric.input_names}
        )
        for metric in metrics
    }


def _check_inputs(metrics: list[Plugin]) -> None:
    for metric in metrics:
        if lacking := set(metric.input_names) - GIVEN:
            usable = [
                name
                for name, other in available("metric").items()
                if set(other.input_names) <= GIVEN
            ]
            raise InputError(
                f"{metric.name} needs more than draws ({', '.join(sorted(lacking))}), so only "
                f"`sbibench run` computes it. Valid choices: {', '.join(usable)}."
            )
