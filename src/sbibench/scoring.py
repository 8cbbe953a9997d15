"""Scores draws against reference draws, outside the workflow."""

from pathlib import Path

from sbibench.arrays import Array, stream
from sbibench.errors import InputError
from sbibench.metric import Score
from sbibench.plugins import Plugin, available
from sbibench.samples import equally_weighted
from sbibench.user_files import read_draws

GIVEN = {"draws", "reference", "rng"}


def score_files(samples: Path, reference: Path, metrics: list[Plugin]) -> dict[str, Score]:
    _check_inputs(metrics)  # before large files are read
    first, second = read_draws(samples), read_draws(reference)
    if first.values.shape[1] != second.values.shape[1]:
        raise InputError(
            f"{samples} has {first.values.shape[1]} parameters, but {reference} has "
            f"{second.values.shape[1]}. Each row must be one draw."
        )
    rng = stream("weights")
    return score_draws(
        equally_weighted(first.in_order_of(second), first.weights, len(first.values), rng),
        equally_weighted(second.values, second.weights, len(second.values), rng),
        metrics,
    )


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
